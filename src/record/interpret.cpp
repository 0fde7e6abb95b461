#include "wheelfix/record/interpret.hpp"

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/trace.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::record {
namespace {

struct Seen {
  const LoadedLibrary* loaded;
  tree::FilePtr file;  ///< under its real path, or that of an installer's link
};

std::vector<Seen> read_files(const std::vector<LoadedLibrary>& libraries) {
  std::vector<Seen> seen;
  for (const LoadedLibrary& it : libraries) {
    const std::string path = tree::file_to_replace(it.path);
    // What a run compiles for itself may be gone by now.
    if (const tree::FilePtr file = tree::file_on_disk(path, path); file && file->facts()) seen.push_back({&it, file});
  }
  return seen;
}

/// A call to C++ or its runtime goes to whichever library was loaded first, and any other would do as well.
bool is_shared(const elf::Export& symbol, const Seen& owner, const std::vector<Seen>& all) {
  const bool is_cxx = elf::is_cxx_symbol(symbol.name);
  const bool is_runtimes = !policy::platform_library_with(symbol.name).empty();
  if (!symbol.is_function || (!is_cxx && !is_runtimes)) return false;
  // Each user of a template in `std` has its own copy.
  return (is_cxx && is_runtimes) || std::ranges::any_of(all, [&](const Seen& it) {
           return it.file->name() != owner.file->name() &&
                  it.file->facts()->exports.provides(symbol.name, symbol.version);
         });
}

LibraryUse use_of(const Seen& library, const std::vector<Seen>& all) {
  constexpr std::size_t kMostShared = 200;
  const Bytes& marks = library.loaded->marks;
  const Content& content = library.file->content();
  if (elf::is_stub(*library.file->facts())) return {};
  LibraryUse use{elf::build_mark(content), marks.empty()};
  if (!contains(marks, 1)) return use;
  for (const elf::Export& symbol : elf::list_exports(content).exports) {
    if (symbol.index < marks.size() && marks[symbol.index] == 0) continue;
    if (use.shared_calls.size() == kMostShared || !is_shared(symbol, library, all)) {
      trace("`{}` was called, as by `{}`", library.file->name(), symbol.name);
      return {use.build, true};
    }
    use.shared_calls.insert(symbol.name);
  }
  return use;
}

/// Adds the distributions that have libraries. `loaded` has the libraries that the run loaded from each site.
/// Where several sites have a distribution, Python takes the first, and so the run's libraries come from that one.
void add_distributions(const std::map<const tree::Site*, std::set<std::string>>& loaded, Profile& profile) {
  std::map<std::string, std::string> unused;
  for (const auto& entry : loaded) {
    const tree::Site* site = entry.first;
    const auto is_loaded = [&](const std::string& name) { return entry.second.contains(name); };
    for (const tree::InstalledDist& distribution : site->distributions()) {
      const tree::DistInfo info = distribution.describe(site->path());
      const std::string version = info.package.metadata.get("Version");
      if (std::ranges::any_of(info.files, is_loaded)) {
        profile.add({{{info.package.name(), version}}});
      } else if (std::ranges::any_of(info.files, is_library_name)) {
        // The run does not show which version would be imported, so the profile covers neither.
        const auto [known, inserted] = unused.emplace(info.package.name(), version);
        if (known->second != version) known->second.clear();
      }
    }
  }
  std::erase_if(unused, [](const auto& entry) { return entry.second.empty(); });
  profile.distributions.merge(unused);
}

/// These say nothing of an environment, and would differ between any two machines.
bool is_machines_own(const tree::File& file, const gpu::Catalogue& catalogue) {
  const std::string name = file.facts()->linkage.soname.value_or(base_name(file.name()));
  return catalogue.is_driver(name) || policy::has_known_exports(name, policy::Libc::glibc) ||
         !file.facts()->modules.empty();
}

}  // namespace

Profile profile_of(const std::vector<LoadedLibrary>& libraries, const gpu::Catalogue& catalogue) {
  const std::vector<Seen> seen = read_files(libraries);
  Profile profile;
  tree::SitePackages sites;
  std::map<const tree::Site*, std::set<std::string>> loaded;
  for (const Seen& it : seen) {
    const std::string& path = it.file->name();
    const std::vector<const tree::Site*> above = sites.above(path);
    if (above.empty() && is_machines_own(*it.file, catalogue)) continue;
    const std::string name = above.empty() ? outside_name(path) : path.substr(above.front()->path().size() + 1);
    if (!above.empty()) loaded[above.front()].insert(name);
    profile.add(name, within(path, [&] { return use_of(it, seen); }));
  }
  add_distributions(loaded, profile);
  return profile;
}

}  // namespace wheelfix::record
