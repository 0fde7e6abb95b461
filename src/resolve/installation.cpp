#include "wheelfix/resolve/installation.hpp"

#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

std::string in_site_packages(const std::string& directory) { return join_path(wheel::kSitePackages, directory); }

/// Returns the directory part of a requested name that contains a slash. The loader searches only there.
std::vector<SearchDirectory> named_directory(const Request& request) {
  if (!has(request.name, "/")) return {};
  return {{directory_of(expand_origin(request.name, request.by.directory())), {Reason::Kind::named_by_path}}};
}

}  // namespace

Installation::Installation(std::vector<tree::Tree> checked, std::vector<tree::Tree> other_packages,
                           CatalogueProviders promised)
    : trees_(std::move(checked)), other_packages_(std::move(other_packages)), promised_(std::move(promised)) {
  std::vector<Distribution> distributions;
  const auto install = [&](const tree::Tree& tree, Origin origin) {
    std::vector<Distribution> more = distributions_in(tree, origin == Origin::own);
    add(tree, origin, more);
    std::ranges::move(more, std::back_inserter(distributions));
  };
  for (const tree::Tree& tree : trees_) install(tree, Origin::own);
  for (const tree::Tree& tree : other_packages_) install(tree, Origin::other_package);
  distributions_ = std::make_shared<std::vector<Distribution>>(std::move(distributions));
  for (const Distribution& distribution : *distributions_) by_name_.emplace(distribution.name, &distribution);
  for (const gpu::Provider* distribution : promised_) {
    for (const std::string& directory : distribution->directories)
      directories_.insert(in_site_packages(directory) + "/");
  }
  std::ranges::sort(own_, {}, &Library::location);
  for (const LibraryPtr& library : own_) {
    own_by_name_[library->file_name()].push_back(library);
    const std::optional<std::string>& soname = library->linkage().soname;
    if (soname && soname != library->file_name()) own_by_name_[*soname].push_back(library);
  }
}

void Installation::add(const tree::Tree& tree, Origin origin, std::span<Distribution> distributions) {
  const bool own = origin == Origin::own;
  // If several distributions list a file, the last one owns it.
  std::unordered_map<const tree::File*, Distribution*> owners;
  for (Distribution& distribution : distributions) {
    for (const tree::FilePtr& file : distribution.files) {
      // The other packages' files are read lazily, so their libraries are recognised by name.
      if (!(own && file->elf_info()) && !is_library_name(file->name())) continue;
      owners[file.get()] = &distribution;
      if (own) owners_.emplace(tree.location_of(file->name()), distribution.name);
    }
  }
  std::map<std::string, Strings> added;
  for (const tree::FilePtr& file : tree.files()) {
    if (file->is_directory()) continue;  // installers create only the directories that hold files
    const std::string location = tree.location_of(file->name());
    directories_.insert(directory_of(location) + "/");
    if (!owners.contains(file.get())) continue;
    Distribution& owner = *owners[file.get()];
    Library library{origin, location, file->name(), file, owner.name};
    if (!own) library.home = tree;
    const auto [entry, inserted] = libraries_.emplace(location, std::make_shared<Library>(std::move(library)));
    if (inserted) added[base_name(location)].push_back(location);
    if (!inserted || !own || !file->elf_info()) continue;
    own_.push_back(entry->second);
    owner.libraries.push_back(entry->second);
  }
  for (Distribution& distribution : distributions) std::ranges::sort(distribution.libraries, {}, &Library::location);
  for (auto& [name, locations] : added) {
    std::ranges::sort(locations);
    extend(locations_by_name_[name], locations);
  }
}

LibraryPtr Installation::at(const std::string& location) const {
  if (const auto found = libraries_.find(location); found != libraries_.end()) {
    const Library& library = *found->second;
    if (library.home && !library.file->body().parse_error.empty()) {
      throw input_error("cannot read `{}` in `{}`: {}", library.name, library.home->path(),
                        library.file->body().parse_error)
          .with_hint(fmt::format("replace `{}` with an intact copy", library.home->path()));
    }
    return found->second;
  }
  for (const gpu::Provider* distribution : promised_) {
    if (distribution->needs_of(base_name(location)) == nullptr) continue;
    for (const std::string& directory : distribution->directories) {
      if (in_site_packages(directory) == directory_of(location))
        return libraries_[location] = stub_from_catalogue(location, *distribution);
    }
  }
  return nullptr;
}

std::string Installation::distribution_at(const std::string& location) const {
  const auto found = libraries_.find(location);
  return found == libraries_.end() || found->second->origin == Origin::promised ? "" : found->second->distribution;
}

Strings Installation::locate(const std::string& glob) const {
  Strings locations;
  const std::string fixed = glob.substr(0, glob.find_first_of("*?["));
  for (auto it = locations_by_name_.lower_bound(fixed); it != locations_by_name_.end(); ++it) {
    if (!it->first.starts_with(fixed) || (fixed == glob && it->first != glob)) break;
    if (matches(glob, it->first)) extend(locations, it->second);
  }
  for (const gpu::Provider* distribution : promised_) {
    const auto add = [&](const std::string& name) {
      add_once(locations, join_path(in_site_packages(distribution->directories.front()), name));
    };
    if (distribution->needs_of(glob) != nullptr) add(glob);
    for (const auto& [name, needs] : distribution->libraries) {
      if (matches(glob, name)) add(name);
    }
  }
  return locations;
}

std::vector<LibraryPtr> Installation::all() const {
  std::vector<LibraryPtr> libraries;
  for (const auto& [name, locations] : locations_by_name_) {
    for (const std::string& location : locations) {
      const LibraryPtr& library = libraries_.at(location);
      if (!library->is_own() || library->is_valid_elf()) libraries.push_back(library);
    }
  }
  return libraries;
}

std::vector<LibraryPtr> Installation::own_named(const std::string& name) const {
  const auto found = own_by_name_.find(name);
  return found == own_by_name_.end() ? std::vector<LibraryPtr>{} : found->second;
}

const Distribution* Installation::distribution(const std::string& name) const {
  const auto [first, end] = by_name_.equal_range(name);
  return first == end ? nullptr : first->second;
}

const Distribution& Installation::distribution_of(const Library& library) const {
  const std::vector<const Distribution*> named = distributions_named(library.distribution);
  const auto has_library = [&](const Distribution* distribution) {
    return std::ranges::binary_search(distribution->libraries, library.location, {}, &Library::location);
  };
  const auto found = std::ranges::find_if(named, has_library);
  return found == named.end() ? *named.at(0) : **found;
}

std::vector<const Distribution*> Installation::distributions_named(const std::string& name) const {
  std::vector<const Distribution*> found;
  for (auto [it, end] = by_name_.equal_range(name); it != end; ++it) found.push_back(it->second);
  return found;
}

const wheel::Package* Installation::package(const std::string& name) const {
  const Distribution* found = distribution(name);
  return found == nullptr ? nullptr : found->package;
}

std::string Installation::describe(const std::string& distribution) const {
  const wheel::Package* found = package(distribution);
  return std::string(trim(distribution + " " + (found == nullptr ? "" : found->metadata.get("Version"))));
}

Strings Installation::owners_of(const std::string& location) const {
  Strings names;
  for (auto [it, end] = owners_.equal_range(location); it != end; ++it) add_once(names, it->second);
  return names;
}

PythonLoadHints& Installation::load_hints(const gpu::Catalogue& catalogue) const {
  if (!load_hints_) load_hints_ = std::make_shared<PythonLoadHints>(distributions(), catalogue);
  return *load_hints_;
}

const Modules& Installation::modules() const {
  if (!modules_) modules_ = std::make_shared<Modules>(distributions());
  return *modules_;
}

std::vector<LibraryPtr> Installation::take_for_prefetch(const std::string& glob) const {
  std::vector<LibraryPtr> libraries;
  if (other_packages_.empty()) return libraries;
  for (const std::string& location : locate(glob)) {
    const auto found = libraries_.find(location);
    if (found != libraries_.end() && found->second->home && prefetched_.insert(location).second)
      libraries.push_back(found->second);
  }
  return libraries;
}

void prefetch(Strings names, const std::function<std::vector<LibraryPtr>(const std::string&)>& libraries_matching,
              const gpu::Catalogue& catalogue, Workers& workers) {
  std::vector<LibraryPtr> libraries;
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const LibraryPtr& library : libraries_matching(names[i])) {
      libraries.push_back(library);
      const std::string name = library->file_name();
      for (const gpu::Provider* provider : catalogue.providers(name)) extend(names, *provider->needs_of(name));
      if (const gpu::VendorLibrary* vendor = catalogue.vendor(name)) extend(names, vendor->optional_companions);
    }
  }
  std::ranges::stable_sort(libraries, std::greater{}, [](const LibraryPtr& library) { return library->file->size(); });
  // Errors can be ignored here: the code that needs the file reads it again, and gets the error then.
  for (const LibraryPtr& library : libraries) workers.submit([file = library->file] { return file->elf_info(); });
}

bool Installation::loads_on_import(const Library& library, const gpu::Catalogue& catalogue) const {
  const Distribution& owner = distribution_of(library);
  const auto [entry, inserted] = on_import_.try_emplace(&owner);
  if (inserted) entry->second = modules().on_import(owner, catalogue);
  return entry->second.loads(owner.path_of(library.name));
}

bool Installation::has_directory(const std::string& path) const {
  const auto below = directories_.lower_bound(path + "/");
  return below != directories_.end() && below->starts_with(path + "/");
}

const std::optional<std::string>& Installation::normalise_directory(const std::string& path) const {
  const auto [entry, inserted] = normalised_.try_emplace(path);
  if (!inserted) return entry->second;
  std::string at;
  for (const std::string& part : split_nonempty(path, "/")) {
    if (part == "..") {
      if (!has_directory(at) || at == wheel::kPrefix) return entry->second;
      at = directory_of(at);
    } else if (part != ".") {
      const bool python = part.starts_with("python3") && at == std::string(wheel::kPrefix) + "/lib";
      at += "/" + (python ? "python3" : part);
    }
  }
  return entry->second = at;
}

std::optional<Resolution> Installation::search(const Request& request, const std::string& arch) const {
  const std::string file_name = base_name(request.name);
  if (promised_.empty() && !locations_by_name_.contains(file_name)) return std::nullopt;
  const std::vector<SearchDirectory> named = named_directory(request);
  for (const SearchDirectory* directory : named.empty() ? request.directories : SearchPath{named.data()}) {
    if (!wheel::is_installed(directory->path)) continue;
    const std::optional<std::string>& place = normalise_directory(directory->path);
    const LibraryPtr library = place ? at(*place + "/" + file_name) : nullptr;
    if (!library) continue;
    if (!library->is_valid_elf()) return Resolution{.reason = {Reason::Kind::not_a_library, library->name}};
    if (library->origin != Origin::promised && !is_for_arch(library->elf_info(), arch)) continue;
    return Resolution{library->is_own() ? DependencyKind::own : DependencyKind::linked, library, directory->reason};
  }
  return std::nullopt;
}

Strings Installation::places_searched(const Request& request) const {
  constexpr std::size_t kMaxShown = 20;
  const std::vector<SearchDirectory> named = named_directory(request);
  Strings places;
  for (const SearchDirectory* directory : named.empty() ? request.directories : SearchPath{named.data()}) {
    if (!wheel::is_installed(directory->path)) continue;
    if (places.size() == kMaxShown) {
      places.emplace_back("and more");
      break;
    }
    add_once(places, wheel::shown(normalise_directory(directory->path).value_or(directory->path)));
  }
  return places;
}

bool is_vendor_file(const std::string& name, const Installation& installation, const gpu::Catalogue& catalogue) {
  const std::string owner = installation.distribution_at(installation.tree().location_of(name));
  const wheel::Package* package = installation.package(owner);
  const std::string licence = package == nullptr ? "" : lower(package->proprietary_licence());
  return catalogue.is_vendors(name, owner) ||
         (installation.tree().is_on_disk() ? !licence.empty() : has(licence, "nvidia"));
}

LibraryPtr stub_from_catalogue(const std::string& location, const gpu::Provider& distribution) {
  const std::string name = base_name(location);
  const elf::Linkage linkage{.needed = *distribution.needs_of(name), .soname = name, .runpath = "$ORIGIN"};
  return std::make_shared<Library>(
      Library{Origin::promised, location, wheel::shown(location), placeholder_file(name, linkage), distribution.name});
}

bool major_versions_overlap(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return true;
  // If two ranges share a major version, they share one at which either begins or ends, or 0.
  std::set<std::uint64_t> majors{0};
  for (const wheel::Clause& clause :
       wheel::parse_specifier(fmt::format("{},{}", a, b)).value_or(std::vector<wheel::Clause>{}))
    majors.insert(wheel::Version::parse(clause.text).value_or(clause.version).number(0));
  return std::ranges::any_of(
      majors, [&](std::uint64_t major) { return wheel::allows_major(a, major) && wheel::allows_major(b, major); });
}

namespace {

bool is_installed_by_metapackage(const gpu::Provider& provider, const gpu::Group& group,
                                 const wheel::Requirement& requirement) {
  if (requirement.name != group.metapackage) return false;
  const bool by_extra =
      !provider.toolkit_extra.empty() &&
      (contains(requirement.extras, "all") || contains(requirement.extras, wheel::normalise(provider.toolkit_extra)));
  if (!by_extra && !contains(group.metapackage_installs, provider.name)) return false;
  return group.same_version ? major_versions_overlap(requirement.versions, provider.versions)
                            : wheel::allows_major(requirement.versions, provider.cuda);
}

}  // namespace

CatalogueProviders providers_required_by(const wheel::Requirement& requirement, const gpu::Catalogue& catalogue) {
  CatalogueProviders found;
  for (const gpu::Provider& provider : catalogue.all_providers()) {
    const bool by_name = wheel::normalise(provider.name) == requirement.name &&
                         major_versions_overlap(requirement.versions, provider.versions);
    if (by_name || is_installed_by_metapackage(provider, catalogue.group(provider.group), requirement))
      found.push_back(&provider);
  }
  return found;
}

Installation install(const tree::Tree& own, const std::vector<tree::Tree>& other_packages, const std::string& arch,
                     const gpu::Catalogue& catalogue, CatalogueProviders promised) {
  return install(std::vector{own}, other_packages, arch, catalogue, std::move(promised));
}

Installation install(const std::vector<tree::Tree>& own, const std::vector<tree::Tree>& other_packages,
                     const std::string& arch, const gpu::Catalogue& catalogue, CatalogueProviders promised) {
  std::vector<wheel::Requirement> pending;
  std::set<std::string> present;
  for (const tree::Tree& tree : own) {
    if (!tree.is_wheel()) continue;
    present.insert(tree.package().name());
    extend(pending, tree.package().requirements(arch));
  }
  for (const tree::Tree& other_package : other_packages) {
    present.insert(other_package.package().name());
    extend(pending, other_package.package().requirements(arch));
  }
  for (std::size_t i = 0; i < pending.size(); ++i) {
    for (const gpu::Provider* distribution : providers_required_by(pending[i], catalogue)) {
      if (contains(promised, distribution) || present.contains(distribution->name)) continue;
      promised.push_back(distribution);
      for (const std::string& name : distribution->requirements) pending.push_back({wheel::normalise(name)});
    }
  }
  return Installation(own, other_packages, std::move(promised));
}

}  // namespace wheelfix::resolve
