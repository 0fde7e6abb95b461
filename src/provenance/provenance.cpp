#include "wheelfix/provenance/provenance.hpp"

#include "provenance/system_packages.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/provenance/sbom.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::provenance {
namespace {

/// Returns the name of a conda package's channel. The record may have a name, a directory, or a URL such as
/// `https://USER:PASSWORD@HOST/t/TOKEN/NAME/linux-64`, of which only the name is safe to publish.
std::string channel_of(const tree::CondaPackage& record) {
  const bool from_url = matches_any({"", "<unknown>"}, record.channel);
  const std::string given = from_url ? record.url : record.channel;
  if (given.empty()) return "";
  if (matches_any({"file:*", "[/.~]*"}, given)) return "local";
  // A password may contain any character, so remove everything up to the last `@` before parsing.
  const std::size_t at_sign = given.rfind('@');
  const std::size_t scheme = given.find("://");
  std::string rest = given;
  if (at_sign != std::string::npos) {
    rest.erase(0, at_sign + 1);
  } else if (scheme != std::string::npos) {
    rest.erase(0, scheme + 3);
  }
  Strings parts = split_nonempty(rest.substr(0, rest.find_first_of("?#")), "/");
  if (!parts.empty() && (rest != given || parts.front().find_first_of(".:") != std::string::npos))
    parts.erase(parts.begin());
  if (from_url && !parts.empty()) parts.pop_back();
  if (!parts.empty() && matches_any({record.subdir, "noarch", "linux-*"}, parts.back())) parts.pop_back();
  const auto token = std::ranges::find(parts, "t");
  parts.erase(token, token + std::min<std::ptrdiff_t>(2, parts.end() - token));
  parts.erase(std::ranges::find(parts, "label"), parts.end());
  return parts.empty() ? "unknown" : parts.back();
}

Provenance describe_conda(const tree::CondaPackage& record) {
  const std::string name = record.name;
  const std::string version = record.version;
  Provenance found{name, version, purl("conda", name, version, {{"channel", channel_of(record)}})};
  const std::string cached = record.cache_directory + "/info/licenses";
  if (cached != "/info/licenses" && is_directory(cached)) {
    for (const std::string& file : list_tree(cached)) found.licences.add_file(file, join_path(cached, file));
  }
  constexpr std::string_view kShared = "share/licenses/";
  for (const std::string& file : record.files) {
    if (!file.starts_with(kShared)) continue;
    const std::string below = file.substr(kShared.size());
    const std::string short_name = below.substr(below.find('/') + 1);
    const auto other = found.licences.texts.find(short_name);
    const bool taken = other != found.licences.texts.end() &&
                       text_of(other->second.content) != read_text_or_empty(join_path(record.prefix, file));
    found.licences.add_file(taken ? below : short_name, join_path(record.prefix, file));
  }
  return found;
}

/// Returns the conda package that owns `path`, if any. `path` must have its symlinks resolved.
std::optional<Provenance> find_in_conda(const std::string& path) {
  const std::optional<tree::CondaPackage> owner = tree::conda_owner_of(path, Sysroot());
  return owner ? std::optional(describe_conda(*owner)) : std::nullopt;
}

/// True if `name`, a path relative to the dist-info directory, is one of the distribution's licence texts.
bool is_licence_in_dist_info(const std::string& name, const wheel::Headers& metadata) {
  const auto has_same_name = [&](const std::string& declared) { return base_name(declared) == base_name(name); };
  return name.starts_with("licenses/") || is_named_as_licence(name) ||
         std::ranges::any_of(metadata.all("License-File"), has_same_name);
}

std::string without_licenses(const std::string& name) {
  constexpr std::string_view kDirectory = "licenses/";
  return name.starts_with(kDirectory) ? name.substr(kDirectory.size()) : name;
}

Provenance python_distribution(const wheel::Headers& metadata) {
  const std::string name = wheel::normalise(metadata.get("Name"));
  return {name, metadata.get("Version"), purl("pypi", name, metadata.get("Version"))};
}

Provenance from_wheel(const tree::Tree& wheel) {
  Provenance found = python_distribution(wheel.package().metadata);
  const std::string info = wheel.package().member("");
  for (const tree::FilePtr& file : wheel.files()) {
    const bool in_info = file->name().starts_with(info);
    const std::string path = file->name().substr(in_info ? info.size() : 0);
    if (file->is_directory() ||
        !(in_info ? is_licence_in_dist_info(path, wheel.package().metadata) : is_named_as_licence(path)))
      continue;
    const std::string name = in_info ? without_licenses(path) : path;
    found.licences.add(found.licences.texts.contains(name) ? file->name() : name,
                       {file->content(), join_path(base_name(wheel.path()), file->name())});
  }
  return found;
}

Provenance installed_distribution(const tree::InstalledDist& distribution) {
  const std::string& info = distribution.path();
  const wheel::Headers& metadata = distribution.package().metadata;
  Provenance found = python_distribution(metadata);
  Strings paths = list_tree(info);
  std::ranges::stable_partition(paths, [](const std::string& path) { return path.starts_with("licenses/"); });
  for (const std::string& path : paths) {
    if (!is_licence_in_dist_info(path, metadata)) continue;
    const std::string name = without_licenses(path);
    found.licences.add_file(found.licences.texts.contains(name) ? "dist-info/" + name : name, join_path(info, path));
  }
  return found;
}

/// Finds the owner of a file in a toolkit that was assembled from wheels. Such a toolkit keeps their metadata in a
/// directory called `dist-info` but rearranges their files, so a file is matched by its name and size.
const tree::InstalledDist* owner_in_toolkit(const std::string& path, std::uint64_t size, tree::SitePackages& sites) {
  const auto has_size = [&](const Strings& row) {
    return row.size() < 3 || row[2].empty() || parse_number(row[2]) == size;
  };
  for (std::string above = directory_of(path); above.size() > 1; above = directory_of(above)) {
    for (const tree::InstalledDist& distribution : sites.at(above + "/dist-info").distributions()) {
      if (std::ranges::any_of(distribution.record_rows_named(base_name(path)), has_size)) return &distribution;
    }
  }
  return nullptr;
}

std::optional<Provenance> from_dist_info(const std::string& path, std::uint64_t size, tree::SitePackages& sites) {
  const std::vector<const tree::InstalledDist*> owners = sites.owners_of(path);
  const tree::InstalledDist* owner = owners.empty() ? owner_in_toolkit(path, size, sites) : owners.front();
  return owner == nullptr ? std::nullopt : std::optional(installed_distribution(*owner));
}

Provenance from_system(const SystemPackage& package) {
  const std::string name = package.type.starts_with("rpm/") ? package.name : lower(package.name);
  Provenance found{
      package.name, package.version,
      purl(package.type, name, package.version, {{"arch", package.architecture}, {"epoch", package.epoch}})};
  for (const std::string& file : package.licence_files) {
    const bool taken = found.licences.texts.contains(base_name(file));
    found.licences.add_file(taken ? join(split_nonempty(file, "/"), "/") : base_name(file), package.root + file,
                            package.root);
  }
  return found;
}

}  // namespace

std::vector<Provenance> find_provenance(const std::vector<resolve::LibraryPtr>& libraries,
                                        const gpu::Catalogue& catalogue) {
  std::vector<Provenance> found(libraries.size());
  Strings paths;
  Strings unowned;
  tree::SitePackages sites;
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    const resolve::Library& library = *libraries[i];
    const std::string& path = paths.emplace_back(real_path(library.location));
    const tree::FilePtr on_disk = library.home ? nullptr : tree::file_on_disk(path, path);
    if (library.home) {
      found[i] = from_wheel(*library.home);
    } else if (const auto python = from_dist_info(path, on_disk ? on_disk->size() : 0, sites)) {
      found[i] = *python;
    } else if (const auto conda = find_in_conda(path)) {
      found[i] = *conda;
    } else {
      unowned.push_back(path);
    }
  }
  const std::map<std::string, SystemPackage> owners = find_system_packages(unowned);
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    if (const auto owner = owners.find(paths[i]); owner != owners.end()) found[i] = from_system(owner->second);
    const gpu::VendorLibrary* vendor = catalogue.vendor(libraries[i]->file_name());
    if (vendor == nullptr || libraries[i]->home || !found[i].licences.texts.empty()) continue;
    if (LicenceTexts nearby = find_nearby_licences(paths[i], *vendor); !nearby.texts.empty())
      found[i].licences = std::move(nearby);
  }
  return found;
}

}  // namespace wheelfix::provenance
