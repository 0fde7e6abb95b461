#include "bundle/external_wheels.hpp"

#include <set>

#include "bundle/requirements.hpp"
#include "wheelfix/provenance/provenance.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/interpreter.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {

namespace {

using resolve::LibraryPtr;

resolve::CatalogueProviders providers_of(const std::vector<wheel::Requirement>& requirements,
                                         const gpu::Catalogue& catalogue) {
  resolve::CatalogueProviders providers;
  for (const wheel::Requirement& requirement : requirements) {
    for (const gpu::Provider* provider : resolve::providers_required_by(requirement, catalogue))
      add_once(providers, provider);
  }
  return providers;
}

/// Raises the lower bound of `range` to the minor version of `built`, because a minor release may add symbols.
std::string with_lower_bound(const std::string& range, const wheel::Version& built) {
  if (!wheel::satisfies_specifier(range, built)) return range;
  const wheel::Version floor{.release = {built.number(0), built.number(1)}};
  Strings clauses{">=" + floor.spelled()};
  for (const wheel::Clause& clause : wheel::parse_specifier(range).value_or(std::vector<wheel::Clause>{})) {
    if (clause.relation == ">=" && clause.version >= floor) return range;
    if (clause.relation != ">=") clauses.push_back(clause.relation + clause.text);
  }
  return join(clauses, ",");
}

/// Returns the libraries that users of the distribution open directly: `libcudnn`, but not its part `libcudnn_ops`.
Strings main_libraries(const gpu::Provider& provider) {
  Strings names;
  for (const auto& entry : provider.libraries) {
    const std::string& name = entry.first;
    const auto is_parent = [&](const auto& other) {
      return other.first != name && name.starts_with(LibraryName(other.first).stem);
    };
    if (!is_glob(name) && std::ranges::none_of(provider.libraries, is_parent)) names.push_back(name);
  }
  return names;
}

}  // namespace

std::string without_hashes(std::string name) {
  while (gpu::unhashed(name) != name) name = gpu::unhashed(name);
  return name;
}

ExternalWheels::ExternalWheels(const tree::Tree& wheel, const policy::Platform& platform, const Options& options,
                               const plan::Context& context)
    : options_(options),
      context_(context),
      package_(wheel.package()),
      own_name_(wheel.package().name()),
      platform_(platform),
      declared_(wheel.package().requirements(platform.arch)) {
  std::set<std::string> names;
  Strings directories = options.from;
  for (const resolve::SearchDirectory* directory : context.system_libraries.environment_path())
    directories.push_back(directory->path);
  for (const tree::FilePtr& file : wheel.elf_files()) {
    const elf::Linkage& linkage = file->elf_info()->linkage;
    names.insert(gpu::unhashed(base_name(file->name())));
    for (const std::string& name : linkage.needed) names.insert(gpu::unhashed(name));
    for (const std::string& entry : split_nonempty(linkage.search_path(), ":")) {
      if (entry.starts_with('/')) add_once(directories, entry);
    }
  }
  library_names_.assign(names.begin(), names.end());
  extend(library_names_, options.include);
  library_directories_ = directories;
  site_directories_ = tree::likely_sites(directories, context.system_libraries.system());

  std::vector<tree::Tree> opened;
  for (const std::string& target : options.link) {
    if (std::optional<tree::Tree> tree = open_target(target)) {
      opened.push_back(*tree);
    } else {
      selected_.push_back(wheel::normalise(target));
    }
  }
  link_targets_ = resolve::Installation(tree::Tree(), opened);
}

std::optional<tree::Tree> ExternalWheels::find_installed(const std::string& name) const {
  const tree::InstalledDist* distribution = sites_.find(name, site_directories_);
  return distribution == nullptr ? std::nullopt : std::optional(distribution->open());
}

/// Opens a `--link` target. Returns nothing for a group, or for a distribution that is known only from the catalogue.
std::optional<tree::Tree> ExternalWheels::open_target(const std::string& target) const {
  if (target.ends_with(".whl")) return context_.open_wheel(target);
  const std::string name = wheel::normalise(target);
  const auto& known = context_.catalogue.all_providers();
  if (std::ranges::any_of(known, [&](const auto& provider) { return provider.group == name && provider.name != name; }))
    return std::nullopt;
  std::optional<tree::Tree> installed = find_installed(name);
  if (!installed && std::ranges::count(known, name, &gpu::Provider::name) == 0) {
    throw refusal_error("`--link {}`: package not found", target)
        .with_note("the package is neither installed nor in the catalogue")
        .with_note("searched " + join(site_directories_, ", "))
        .with_hint({"pass `--link` the path of the package's wheel", "pass `--link` a group name, such as `nvidia`",
                    "add the site-packages directory that contains the package to PYTHONPATH"});
  }
  return installed;
}

bool ExternalWheels::leaves_to_user(const std::string& name) const {
  const auto providers = context_.catalogue.providers(name);
  return !providers.empty() && std::ranges::any_of(selected_, [&](const std::string& group) {
    return contains(context_.catalogue.group(group).leaves_to_host, providers.front()->group);
  });
}

unsigned ExternalWheels::cuda_major(const std::string& wanted) const {
  if (cuda_ != 0) return cuda_;
  Strings library_names = library_names_;
  add_once(library_names, wanted);
  const gpu::Catalogue& catalogue = context_.catalogue;
  gpu::CudaMajors majors = catalogue.common_cuda_majors(library_names).value_or(gpu::CudaMajors{});
  const std::string libraries = catalogue.describe_cuda_majors(library_names);
  if (majors.empty()) {
    throw refusal_error("the wheel uses libraries from incompatible CUDA versions: {}", libraries)
        .with_hint("build the whole wheel against one CUDA toolkit");
  }
  if (options_.cuda != 0 && !majors.contains(options_.cuda)) {
    throw refusal_error("`--cuda {}` is incompatible with the wheel's libraries: {}", options_.cuda, libraries)
        .with_hint(fmt::format("pass `--cuda {}` instead", *majors.rbegin()));
  }
  if (options_.cuda != 0) majors = {options_.cuda};

  // If several versions remain, the wheel's requirements or the distributions that `--link` names may select one.
  gpu::CudaMajors named;
  for (const gpu::Provider& provider : catalogue.all_providers()) {
    if (contains(selected_, provider.name) && majors.contains(provider.cuda)) named.insert(provider.cuda);
  }
  for (const wheel::Requirement& requirement : declared_) {
    for (const gpu::Provider* provider : resolve::providers_required_by(requirement, catalogue)) {
      if (majors.contains(provider->cuda)) named.insert(provider->cuda);
    }
  }
  if (named.size() == 1) majors = named;
  if (majors.size() > 1) {
    throw refusal_error("cannot determine the CUDA version from the wheel's libraries: {}", libraries)
        .with_hint(fmt::format("pass the major version with `--cuda N`, such as `--cuda {}`", *majors.rbegin()));
  }
  return cuda_ = *majors.begin();
}

LibraryPtr ExternalWheels::find_in_link_targets(const std::string& name) const {
  // A wheel has no symlinks, so it may contain a library only under its fully versioned name.
  for (const std::string& candidate : {name, gpu::unhashed(name), name + ".*"}) {
    for (const std::string& location : link_targets_.locate(candidate)) {
      LibraryPtr library = link_targets_.at(location);
      if (!library->is_valid_elf() || !resolve::is_for_arch(library->elf_info(), platform_.arch)) continue;
      if (library->file_name() == candidate || library->linkage().soname == name) return library;
    }
  }
  return nullptr;
}

LibraryPtr ExternalWheels::find_renamed(const std::string& name) const {
  if (link_targets_.other_packages().empty() || is_glob(name)) return nullptr;
  for (const std::string& location : link_targets_.locate(name.substr(0, name.find('.')) + "-*")) {
    // The file name has the full version, and the SONAME only a prefix of it.
    if (!(without_hashes(base_name(location)) + ".").starts_with(name + ".")) continue;
    LibraryPtr library = link_targets_.at(location);
    if (library->is_valid_elf() && resolve::is_for_platform(*library->file, platform_)) return library;
  }
  return nullptr;
}

bool ExternalWheels::is_selected(const gpu::Provider& provider) const {
  return contains(selected_, provider.group) || contains(selected_, provider.name);
}

Strings ExternalWheels::names_matching(const std::string& glob) const {
  Strings names;
  for (const std::string& location : link_targets_.locate(glob)) add_once(names, base_name(location));
  for (const gpu::Provider* provider : providers_of(declared_, context_.catalogue)) {
    for (const auto& [name, needs] : provider->libraries) {
      if (is_selected(*provider) && !is_glob(name) && matches(glob, name)) add_once(names, name);
    }
  }
  return names;
}

std::vector<ExternalWheels::DlopenCandidate> ExternalWheels::dlopen_candidates(const std::vector<LibraryPtr>& linked,
                                                                               const wheel::Package& package) const {
  std::vector<wheel::Requirement> requirements = declared_;
  for (const OptionalRequirement& requirement : optional_requirements(package, platform_.arch))
    requirements.push_back(requirement.requirement);
  std::vector<DlopenCandidate> found;
  for (const gpu::Provider* provider : providers_of(requirements, context_.catalogue)) {
    const auto is_from_provider = [&](const LibraryPtr& library) { return library->distribution == provider->name; };
    const bool is_link_target = link_targets_.package(provider->name) != nullptr;
    const bool is_compatible = provider->cuda == 0 || cuda_ == 0 || provider->cuda == cuda_;
    if (!(is_selected(*provider) || is_link_target) || !is_compatible || provider->imported ||
        std::ranges::any_of(linked, is_from_provider))
      continue;
    for (const std::string& name : main_libraries(*provider)) {
      if (matches_any(options_.exclude, name) || std::ranges::count(found, name, &DlopenCandidate::name) != 0) continue;
      DlopenCandidate& library = found.emplace_back(DlopenCandidate{name, {}});
      for (const std::string& directory : provider->directories)
        library.directories.push_back(join_path(wheel::kSitePackages, directory));
    }
  }
  return found;
}

LibraryPtr ExternalWheels::find(const std::string& name, bool in_wheel) const {
  if (LibraryPtr library = link_targets_.other_packages().empty() ? nullptr : find_in_link_targets(name))
    return library;
  const std::string plain = gpu::unhashed(name);
  for (const gpu::Provider* provider : context_.catalogue.providers(plain)) {
    const bool wanted = provider->name != own_name_ && (is_selected(*provider) || (provider->imported && !in_wheel));
    if (!wanted || (provider->cuda != 0 && provider->cuda != cuda_major(plain))) continue;
    const std::string location = join_path(join_path(wheel::kSitePackages, provider->directories.front()), plain);
    LibraryPtr& stub = stubs_[location];
    if (!stub) stub = resolve::stub_from_catalogue(location, *provider);
    stub_providers_[stub.get()] = provider;
    return stub;
  }
  return nullptr;
}

LibraryPtr ExternalWheels::find_among_required(const std::string& name, const LibraryPtr& found) const {
  // A hashed name changes with each version of its wheel, so it cannot be relied on.
  if (declared_.empty() || gpu::unhashed(name) != name || is_glob(name)) return nullptr;
  if (!required_) {
    std::vector<tree::Tree> installed;
    for (const wheel::Requirement& requirement : declared_) {
      if (const auto tree = find_installed(requirement.name)) installed.push_back(*tree);
    }
    required_.emplace(tree::Tree(), installed);
  }
  for (const std::string& location : required_->locate(name)) {
    LibraryPtr library = required_->at(location);
    if (!library->home || !library->is_valid_elf() || !resolve::is_for_platform(*library->file, platform_)) continue;
    const auto forbids_copy = [&](const gpu::Caution& caution) {
      return matches_any(caution.names, name) && contains(caution.requirements, library->distribution);
    };
    const std::string path = join_path(directory_of(library->home->path()), library->name);
    if ((found && real_path(found->location) == real_path(path)) ||
        std::ranges::any_of(context_.catalogue.cautions(), forbids_copy))
      return library;
  }
  return nullptr;
}

std::vector<tree::Tree> ExternalWheels::trees_for(const std::vector<LibraryPtr>& libraries) const {
  std::vector<tree::Tree> trees = link_targets_.other_packages();
  for (const LibraryPtr& library : libraries) {
    if (library->home && std::ranges::count(trees, library->home->path(), &tree::Tree::path) == 0)
      trees.push_back(*library->home);
  }
  return trees;
}

Strings ExternalWheels::directories_of(const resolve::Library& library) const {
  Strings directories{library.directory()};
  if (const auto provider = stub_providers_.find(&library); provider != stub_providers_.end()) {
    for (const std::string& directory : provider->second->directories)
      add_once(directories, join_path(wheel::kSitePackages, directory));
  }
  return directories;
}

resolve::CatalogueProviders ExternalWheels::catalogue_providers_for(const std::vector<LibraryPtr>& libraries) const {
  resolve::CatalogueProviders providers;
  for (const LibraryPtr& library : libraries) {
    if (stub_providers_.contains(library.get())) add_once(providers, stub_providers_.at(library.get()));
  }
  return providers;
}

/// Returns the version that the wheel was built against, and the path that shows it. The version is that of the wheel
/// that the build host's library came from, or is read from its full file name: `libcudart.so.12.8.90`.
std::optional<std::pair<wheel::Version, std::string>> ExternalWheels::built_against(
    const resolve::Library& library) const {
  const auto version_from = [](const std::string& path, const std::string& text) {
    const std::optional<wheel::Version> version = wheel::Version::parse(text);
    return version ? std::optional(std::pair(*version, path)) : std::nullopt;
  };
  const std::string name = library.file_name();
  std::vector<resolve::SearchDirectory> directories;
  for (const std::string& path : library_directories_) {
    if (!is_file(path)) {
      directories.push_back({path, {}});
    } else if (const tree::Tree wheel = context_.open_wheel(path); wheel.package().name() == library.distribution) {
      return version_from(path, wheel.package().metadata.get("Version"));
    }
  }
  resolve::SearchPath search;
  for (const resolve::SearchDirectory& directory : directories) search.push_back(&directory);
  const LibraryPtr here =
      context_.system_libraries.find({library, library, name, resolve::Need::needed, search}, platform_).library;
  if (!here) return std::nullopt;
  const provenance::Provenance origin = provenance::find_provenance({here}, context_.catalogue).front();
  if (origin.package == library.distribution) return version_from(here->location, origin.version);
  const std::string full = base_name(real_path(here->location));
  return full.starts_with(name + ".") ? version_from(real_path(here->location), LibraryName(full).version)
                                      : std::nullopt;
}

ExternalWheels::Versions ExternalWheels::versions_for(const resolve::Library& library) const {
  const std::string& name = library.distribution;
  // torch keeps its SONAMEs across minor releases, but not its ABI.
  const bool minor_breaks = std::ranges::any_of(context_.catalogue.all_providers(), [&](const auto& provider) {
    return provider.name == name && provider.imported;
  });
  const auto range = [&](const tree::Tree& tree) {
    return Versions{wheel::compatible_range(tree.package().metadata.get("Version"), minor_breaks), tree.path()};
  };
  if (library.home) return range(*library.home);
  if (const std::string& versions = stub_providers_.at(&library)->versions; !versions.empty()) {
    const auto built = built_against(library);
    const std::string narrowed = built ? with_lower_bound(versions, built->first) : versions;
    return {narrowed, built && narrowed != versions ? built->second : "", versions};
  }
  const std::optional<tree::Tree> installed = find_installed(name);
  return installed ? range(*installed) : Versions{};
}

const tree::Tree* ExternalWheels::find_distribution(const std::string& name) const {
  if (const resolve::Distribution* linked = link_targets_.distribution(name)) return &linked->tree;
  const auto [entry, inserted] = distributions_.try_emplace(name);
  std::optional<tree::Tree>& tree = entry->second;
  if (inserted) {
    for (const std::string& path : options_.from) {
      if (!tree && is_file(path) && context_.open_wheel(path).package().name() == name)
        tree = context_.open_wheel(path);
    }
    if (!tree) tree = find_installed(name);
  }
  return tree ? &*tree : nullptr;
}

ExternalWheels::VersionPins ExternalWheels::pins_on(const std::string& name) const {
  const auto find = [&](const std::string& other) -> const wheel::Package* {
    const tree::Tree* tree = other == own_name_ ? nullptr : find_distribution(other);
    if (tree == nullptr) return nullptr;
    // A version that the wheel's requirements do not allow is not the one that its users will install.
    return package_.requirement_unmet_by(tree->package(), {platform_.arch}) ? nullptr : &tree->package();
  };
  const std::vector<gpu::Provider>& providers = context_.catalogue.all_providers();
  const auto pinned = std::ranges::find(providers, name, &gpu::Provider::name);
  const auto provides_pinned = [&](const gpu::Provider* framework) {
    return pinned != providers.end() && std::ranges::any_of(pinned->libraries, [&](const auto& entry) {
             return matches_any(framework->brings, entry.first);
           });
  };
  VersionPins pins;
  for (const wheel::ActiveRequirement& active : wheel::active_requirements({&package_}, find, {platform_.arch})) {
    const wheel::Requirement& requirement = active.requirement;
    const resolve::CatalogueProviders required_providers =
        resolve::providers_required_by(requirement, context_.catalogue);
    if (requirement.name == name) {
      if (active.by != &package_) pins.requirements.push_back(active);
    } else if (std::ranges::any_of(required_providers, provides_pinned) ||
               std::ranges::count(required_providers, name, &gpu::Provider::name) != 0) {
      if (find(requirement.name) == nullptr) pins.unavailable = requirement.name;
    }
  }
  return pins;
}

}  // namespace wheelfix::bundle
