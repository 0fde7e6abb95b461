#include "wheelfix/slim/recorded.hpp"

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/elf/stub.hpp"

namespace wheelfix::slim {
namespace {

constexpr const char* kRecordAgain = "record again, with the packages that are to be slimmed";

Error of_other_files(const std::string& why) {
  return refused("the profile is for other files: {}", why).with_hint(kRecordAgain);
}

/// "libcufft", whatever its version and hash.
std::string library_stem(const std::string& path) {
  const std::string name = gpu::unhashed(base_name(path));
  return name.substr(0, name.find(".so"));
}

/// A stub has taken its library's place, so slimming again with the same profile changes nothing.
bool is_same_build(const resolve::Library& library, const record::LibraryUse& use) {
  if (elf::is_stub(library.facts())) return !use.is_called;
  return use.build.empty() || use.build == elf::build_mark(library.file->content());
}

}  // namespace

Recorded::Recorded(const record::Profile& profile, const resolve::Installation& installation, const plan::Edits& edits)
    : profile_(profile) {
  require_same_releases(installation);
  const std::set<std::string> present = match_libraries(installation);
  Strings absent;
  for (const auto& [name, use] : profile.libraries) {
    if (present.contains(name)) continue;
    if (!record::is_outside(name)) absent.push_back(name);
    if (record::is_outside(name) && use.is_called) called_outside_.insert(library_stem(name));
  }
  if (std::ranges::none_of(installation.own(), [&](const resolve::LibraryPtr& it) { return covers(*it); }))
    throw of_other_files("its runs had none of these libraries");
  // A wheel is only one part of what ran.
  if (absent.empty() || installation.tree().is_wheel()) return;
  const std::string what = fmt::format("its runs loaded {}, which is not here", listed(absent, 3));
  if (!edits.missing_ok)
    throw of_other_files(what).with_hint(fmt::format("{}; or pass `--missing-ok` if that is meant", kRecordAgain));
  findings_.push_back(warning(Rule::unmatched, "the profile: " + what).about(absent));
}

void Recorded::require_same_releases(const resolve::Installation& installation) {
  Strings unknown;
  for (const resolve::Distribution& it : installation.distributions()) {
    if (it.package == nullptr) continue;
    const std::string version = it.package->metadata.get("Version");
    const auto known = profile_.distributions.find(it.name);
    const auto is_library = [](const resolve::LibraryPtr& file) { return !file->facts().program; };
    if (known == profile_.distributions.end()) {
      if (std::ranges::any_of(it.libraries, is_library)) unknown.push_back(it.name);
    } else if (known->second != version) {
      throw of_other_files(fmt::format("it has {} {}, and this is {}", it.name, known->second, version));
    }
  }
  if (unknown.empty()) return;
  findings_.push_back(
      note(Rule::stub,
           fmt::format("the profile does not know {}, so no library that they load is stubbed", listed(unknown)))
          .about(unknown));
}

std::set<std::string> Recorded::match_libraries(const resolve::Installation& installation) {
  std::set<std::string> present;
  for (const resolve::LibraryPtr& library : installation.own()) {
    const std::string path = installation.distribution(library->distribution)->path_of(library->name);
    auto entry = profile_.libraries.find(path);
    if (entry != profile_.libraries.end() && !is_same_build(*library, entry->second))
      throw of_other_files(fmt::format("`{}` is not the build that was recorded", library->name));
    // Outside a site, a name alone says little: the machine may have had a library of its own.
    if (entry == profile_.libraries.end()) entry = profile_.libraries.find(record::outside_name(path));
    if (entry == profile_.libraries.end() || (entry->first != path && !is_same_build(*library, entry->second)))
      continue;
    uses_[library->name] = &entry->second;
    present.insert(entry->first);
  }
  return present;
}

bool Recorded::covers(const resolve::Library& library) const {
  return uses_.contains(library.name) || profile_.distributions.contains(library.distribution);
}

const record::LibraryUse* Recorded::use_of(const resolve::Library& library) const {
  const auto found = uses_.find(library.name);
  return found == uses_.end() ? nullptr : found->second;
}

bool Recorded::is_called(const resolve::Library& library) const {
  const record::LibraryUse* use = use_of(library);
  return (use != nullptr && use->is_called) || called_outside_.contains(library_stem(library.name));
}

}  // namespace wheelfix::slim
