#include "wheelfix/plan/shrinking.hpp"

#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::plan {
namespace {

/// The file as it would be with this search path.
resolve::LibraryPtr with_path(const tree::FilePtr& file, const std::string& location, const Strings& entries,
                              bool is_inherited) {
  auto facts = std::make_shared<elf::Facts>(*file->facts());
  facts->linkage.rpath.reset();
  facts->linkage.runpath.reset();
  (is_inherited ? facts->linkage.rpath : facts->linkage.runpath) = join(entries, ":");
  return std::make_shared<resolve::Library>(
      resolve::Library{resolve::Origin::own, location, file->name(), file->with_body({file->content(), facts})});
}

}  // namespace

Strings shrunk_path(const tree::FilePtr& file, const Shrinking& how, const resolve::Installation& installation,
                    const gpu::Catalogue& catalogue, resolve::Host& host) {
  const Strings prefixes = words(how.allowed_prefixes, ":");
  Strings entries = words(file->facts()->linkage.search_path(), ":");
  std::erase_if(entries, [&](const std::string& entry) {
    const auto allows = [&](const std::string& prefix) { return entry.starts_with(prefix); };
    return entry.starts_with('/') && !prefixes.empty() && std::ranges::none_of(prefixes, allows);
  });
  // What a relative entry holds here, it may not hold elsewhere. So the search is made without those too.
  Strings absolute = entries;
  std::erase_if(absolute, [](const std::string& it) { return !it.starts_with('/'); });
  if (absolute.empty()) return entries;

  const resolve::Outside outside{catalogue, resolve::platform_of(*file)};
  const std::string location = installation.tree().location_of(file->name());
  std::set<std::string> used;
  for (const Strings& path : {entries, absolute}) {
    const resolve::LibraryPtr root = with_path(file, location, path, how.is_inherited);
    const resolve::Graph graph = resolve::load_by_search_paths(root, installation, outside, host);
    graph.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
      if (!edge.has_target() || (edge.from != 0 && !how.is_inherited)) return;
      // A library of this machine is named by the entry that led to it, just as that is written.
      const std::string& found = load.library(edge.to).name;
      if (found.ends_with("/" + edge.name())) used.insert(found.substr(0, found.size() - edge.name().size() - 1));
    });
  }
  Strings kept;
  for (const std::string& entry : entries) {
    // Only the loader knows what `$LIB` and `$PLATFORM` stand for.
    if (!entry.starts_with('/') || used.erase(entry) != 0 || has(entry, "$")) kept.push_back(entry);
  }
  return kept;
}

}  // namespace wheelfix::plan
