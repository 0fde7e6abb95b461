#include "wheelfix/resolve/site.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

bool versions_meet(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return true;
  for (std::uint64_t major = 0; major < 2100; ++major) {  // Intel's are years
    if (wheel::admits_major(a, major) && wheel::admits_major(b, major)) return true;
  }
  return false;
}

LibraryPtr imagine(const std::string& location, const gpu::Distribution& distribution, const Strings& needs) {
  elf::Facts facts{.machine = {},
                   .dynamic = true,
                   .linkage = {.needed = needs, .soname = base_name(location), .runpath = "$ORIGIN"}};
  Member member{{.name = wheel::shown(location)}, std::make_shared<elf::Facts>(std::move(facts))};
  return std::make_shared<Library>(Library{Origin::promised, location, std::move(member), distribution.name});
}

}  // namespace

std::vector<const gpu::Distribution*> supplied_by(const wheel::Requirement& requirement,
                                                  const gpu::Catalogue& catalogue) {
  std::vector<const gpu::Distribution*> found;
  for (const gpu::Distribution& it : catalogue.distributions()) {
    const bool extra =
        requirement.name == "cuda-toolkit" && !it.toolkit_extra.empty() &&
        wheel::admits_major(requirement.versions, it.cuda) &&
        (contains(requirement.extras, wheel::normalise(it.toolkit_extra)) || contains(requirement.extras, "all"));
    if (extra || (wheel::normalise(it.name) == requirement.name && versions_meet(requirement.versions, it.versions)))
      found.push_back(&it);
  }
  return found;
}

void Site::add(const Contents& contents) {
  for (const Member& member : contents.members) {
    const std::string location = wheel::installed_location(member.name());
    add_directory(directory_of(location));
    if (!member.facts && !has(base_name(location), ".so")) continue;
    add_location(location);
    libraries_[location] = std::make_shared<Library>(Library{Origin::wheel, location, member});
    if (member.facts) own_.push_back(libraries_[location]);
  }
}

void Site::add(const ProviderPtr& provider) {
  providers_.push_back(provider);
  for (const auto& [location, name] : provider->files) {
    add_directory(directory_of(location));
    if (has(base_name(location), ".so")) add_location(location);
  }
}

void Site::promise(const gpu::Distribution& distribution) {
  add_once(promised_, &distribution);
  for (const std::string& directory : distribution.directories)
    add_directory(join_path(wheel::kSitePackages, directory));
}

void Site::promise_required(const std::vector<wheel::Requirement>& requirements, const gpu::Catalogue& catalogue) {
  for (const wheel::Requirement& requirement : requirements) {
    for (const gpu::Distribution* distribution : supplied_by(requirement, catalogue)) {
      const auto same = [&](const ProviderPtr& it) { return it->package.name() == distribution->name; };
      if (contains(promised_, distribution) || std::ranges::any_of(providers_, same)) continue;
      promise(*distribution);
      for (const std::string& name : distribution->requirements)
        promise_required({{wheel::normalise(name)}}, catalogue);
    }
  }
}

void Site::add_location(const std::string& location) { add_once(by_name_[base_name(location)], location); }

void Site::add_directory(std::string directory) {
  while (directory.size() > 1 && directories_.insert(directory).second) directory = directory_of(directory);
}

Provider* Site::provider_of(const std::string& location) const {
  const auto found =
      std::ranges::find_if(providers_, [&](const ProviderPtr& it) { return it->files.contains(location); });
  return found == providers_.end() ? nullptr : found->get();
}

LibraryPtr Site::at(const std::string& location) const {
  if (const auto found = libraries_.find(location); found != libraries_.end()) return found->second;
  if (Provider* provider = provider_of(location)) return provider->open(location);
  for (const gpu::Distribution* distribution : promised_) {
    const Strings* needs = distribution->needs_of(base_name(location));
    const auto here = [&](const std::string& it) {
      return join_path(wheel::kSitePackages, it) == directory_of(location);
    };
    if (needs != nullptr && std::ranges::any_of(distribution->directories, here)) {
      return libraries_[location] = imagine(location, *distribution, *needs);
    }
  }
  return nullptr;
}

Strings Site::locate(const std::string& glob) const {
  Strings locations;
  const std::string fixed = glob.substr(0, glob.find_first_of("*?["));
  for (auto it = by_name_.lower_bound(fixed); it != by_name_.end() && it->first.starts_with(fixed); ++it) {
    if (matches(glob, it->first)) extend(locations, it->second);
  }
  for (const gpu::Distribution* distribution : promised_) {
    const std::string directory = join_path(wheel::kSitePackages, distribution->directories.front());
    if (distribution->needs_of(glob) != nullptr) add_once(locations, join_path(directory, glob));
    for (const auto& [name, needs] : distribution->libraries) {
      if (matches(glob, name)) add_once(locations, join_path(directory, name));
    }
  }
  return locations;
}

std::optional<std::string> Site::walk(const std::string& path) const {
  std::string at;
  for (const std::string& part : words(path, "/")) {
    if (part == "..") {
      if (!directories_.contains(at) || at == wheel::kPrefix) return std::nullopt;
      at = directory_of(at);
    } else if (part != ".") {
      const bool python = at == std::string(wheel::kPrefix) + "/lib" && part.starts_with("python3");
      at += "/" + (python ? "python3" : part);
    }
  }
  return at;
}

}  // namespace wheelfix::resolve
