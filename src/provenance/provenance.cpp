#include "wheelfix/provenance/provenance.hpp"

#include "provenance/system_packages.hpp"
#include "wheelfix/provenance/conda.hpp"
#include "wheelfix/provenance/sbom.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::provenance {
namespace {

/// Whether a file of a dist-info directory, by its path there, is one of the distribution's licence texts.
bool is_licence_in_dist_info(const std::string& name, const wheel::Headers& metadata) {
  const auto is_it = [&](const std::string& declared) { return base_name(declared) == base_name(name); };
  return name.starts_with("licenses/") || is_named_as_licence(name) ||
         std::ranges::any_of(metadata.all("License-File"), is_it);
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

/// A toolkit that was put together from wheels keeps their metadata in `dist-info/`, and their files in places of its
/// own. There a file's name and size must do.
bool lists(const std::string& dist_info, const std::string& path, std::uint64_t size) {
  const std::string record = text_if_any(dist_info + "/RECORD");
  if (!has(record, base_name(path))) return false;
  const std::string site = directory_of(dist_info);
  return std::ranges::any_of(wheel::parse_csv(record), [&](const Strings& row) {
    if (base_name(row[0]) != base_name(path)) return false;
    if (base_name(site) != "dist-info") return real_path(join_path(site, row[0])) == path;
    return row.size() < 3 || row[2].empty() || parse_number(row[2]) == size;
  });
}

/// The dist-info directories in each directory that has been looked at. Thousands of libraries may share one.
using DistInfos = std::map<std::string, Strings>;

const Strings& dist_infos_in(const std::string& directory, DistInfos& known) {
  const auto [entry, fresh] = known.try_emplace(directory);
  if (!fresh) return entry->second;
  for (const std::string& name : list_directory(directory)) {
    if (name.ends_with(".dist-info")) entry->second.push_back(join_path(directory, name));
  }
  return entry->second;
}

Provenance installed_distribution(const std::string& info) {
  const wheel::Headers metadata(text_if_any(info + "/METADATA"));
  Provenance found = python_distribution(metadata);
  Strings paths = list_tree(info);
  std::ranges::stable_partition(paths, [](const std::string& it) { return it.starts_with("licenses/"); });
  for (const std::string& path : paths) {
    if (!is_licence_in_dist_info(path, metadata)) continue;
    const std::string name = without_licenses(path);
    found.licences.add_file(found.licences.texts.contains(name) ? "dist-info/" + name : name, join_path(info, path));
  }
  return found;
}

std::optional<Provenance> from_dist_info(const std::string& path, std::uint64_t size, DistInfos& known) {
  constexpr int kMostLevels = 6;
  std::string directory = directory_of(path);
  for (int up = 0; up < kMostLevels && directory.size() > 1; ++up, directory = directory_of(directory)) {
    for (const std::string& site : {directory + "/dist-info", directory}) {
      for (const std::string& info : dist_infos_in(site, known)) {
        if (lists(info, path, size)) return installed_distribution(info);
      }
    }
  }
  return std::nullopt;
}

Provenance from_system(const SystemPackage& package) {
  const std::string name = package.type.starts_with("rpm/") ? package.name : lower(package.name);
  Provenance found{
      package.name, package.version,
      purl(package.type, name, package.version, {{"arch", package.architecture}, {"epoch", package.epoch}})};
  for (const std::string& file : package.licence_files) {
    const bool taken = found.licences.texts.contains(base_name(file));
    found.licences.add_file(taken ? join(words(file, "/"), "/") : base_name(file), package.root + file, package.root);
  }
  return found;
}

}  // namespace

std::vector<Provenance> find_provenance(const std::vector<resolve::LibraryPtr>& libraries,
                                        const gpu::Catalogue& catalogue) {
  std::vector<Provenance> found(libraries.size());
  Strings paths;
  Strings unowned;
  DistInfos dist_infos;
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    const resolve::Library& library = *libraries[i];
    const std::string& path = paths.emplace_back(real_path(library.location));
    const tree::FilePtr on_disk = library.home ? nullptr : tree::file_on_disk(path, path);
    if (library.home) {
      found[i] = from_wheel(*library.home);
    } else if (const auto python = from_dist_info(path, on_disk ? on_disk->size() : 0, dist_infos)) {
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
