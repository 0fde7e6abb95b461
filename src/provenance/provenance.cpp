#include "wheelfix/provenance/provenance.hpp"

#include <nlohmann/json.hpp>

#include "wheelfix/provenance/sbom.hpp"
#include "wheelfix/provenance/system_packages.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::provenance {
namespace {

bool is_licence(const std::string& path) {
  const std::string name = lower(base_name(path));
  return matches_any({"licen[cs]e*", "*eula*", "copying*", "copyright*", "notice*"}, name) &&
         !matches_any({"*.py", "*.pyc", "*.h", "*.so*"}, name);
}

void add_licence(Provenance& found, const std::string& name, const std::string& path) {
  if (is_file(path)) found.licences.emplace(name, content_of(text_if_any(path)));
}

void add_licences_in(Provenance& found, const std::string& directory) {
  for (const std::string& name : list_directory(directory)) {
    if (is_licence(name)) add_licence(found, name, join_path(directory, name));
  }
}

void add_all_under(Provenance& found, const std::string& directory) {
  if (!is_directory(directory)) return;
  for (const std::string& name : list_tree(directory)) add_licence(found, name, join_path(directory, name));
}

Provenance python_distribution(const wheel::Headers& metadata) {
  const std::string name = wheel::normalise(metadata.get("Name"));
  return {name, metadata.get("Version"), purl("pypi", name, metadata.get("Version"))};
}

Provenance from_wheel(const tree::Tree& wheel) {
  Provenance found = python_distribution(wheel.package().metadata);
  const std::string info = wheel.package().member("");
  for (const tree::FilePtr& file : wheel.files()) {
    std::string name = file->name();
    if (name.starts_with(info + "licenses/")) {
      name.erase(0, info.size() + std::string_view("licenses/").size());
    } else if (!is_licence(name)) {
      continue;
    } else if (name.starts_with(info)) {
      name.erase(0, info.size());
    }
    found.licences.emplace(found.licences.contains(name) ? file->name() : name, file->content());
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

std::optional<Provenance> from_dist_info(const std::string& path, std::uint64_t size, DistInfos& known) {
  constexpr int kMostLevels = 6;
  std::string directory = directory_of(path);
  for (int up = 0; up < kMostLevels && directory.size() > 1; ++up, directory = directory_of(directory)) {
    for (const std::string& site : {directory + "/dist-info", directory}) {
      for (const std::string& info : dist_infos_in(site, known)) {
        if (!lists(info, path, size)) continue;
        Provenance found = python_distribution(wheel::Headers(text_if_any(info + "/METADATA")));
        add_all_under(found, info + "/licenses");
        for (const std::string& name : list_directory(info)) {
          if (is_licence(name))
            add_licence(found, found.licences.contains(name) ? "dist-info/" + name : name, join_path(info, name));
        }
        return found;
      }
    }
  }
  return std::nullopt;
}

Provenance conda_package(const nlohmann::json& record, const std::string& prefix) {
  const auto field = [&](const char* key) {
    return record.contains(key) && record[key].is_string() ? record[key].get<std::string>() : "";
  };
  Provenance found{field("name"), field("version"), purl("conda", field("name"), field("version"))};
  if (!field("extracted_package_dir").empty()) add_all_under(found, field("extracted_package_dir") + "/info/licenses");
  constexpr std::string_view kShared = "share/licenses/";
  for (const nlohmann::json& listed : record["files"]) {
    const std::string file = listed.is_string() ? listed.get<std::string>() : "";
    if (!file.starts_with(kShared)) continue;
    const std::string below = file.substr(kShared.size());
    const std::string short_name = below.substr(below.find('/') + 1);
    const auto other = found.licences.find(short_name);
    const bool taken = other != found.licences.end() && text_of(other->second) != text_if_any(join_path(prefix, file));
    add_licence(found, taken ? below : short_name, join_path(prefix, file));
  }
  return found;
}

std::optional<Provenance> from_conda(const std::string& path) {
  std::string prefix = directory_of(path);
  while (prefix.size() > 1 && !is_directory(prefix + "/conda-meta")) prefix = directory_of(prefix);
  const std::string listed = relative_path(prefix, path);
  for (const std::string& name : list_directory(prefix + "/conda-meta")) {
    const std::string text = name.ends_with(".json") ? text_if_any(fmt::format("{}/conda-meta/{}", prefix, name)) : "";
    if (!has(text, "\"" + listed + "\"")) continue;
    const auto record = nlohmann::json::parse(text, nullptr, false);
    if (record.contains("files") && contains(record["files"], listed)) return conda_package(record, prefix);
  }
  return std::nullopt;
}

Provenance from_system(const SystemPackage& package) {
  const std::string name = package.type.starts_with("rpm/") ? package.name : lower(package.name);
  Provenance found{
      package.name, package.version,
      purl(package.type, name, package.version, {{"arch", package.architecture}, {"epoch", package.epoch}})};
  for (const std::string& file : package.licence_files)
    add_licence(found, found.licences.contains(base_name(file)) ? file.substr(1) : base_name(file), file);
  return found;
}

/// A toolkit's root, or the documentation directories of its prefix.
void add_nearby_licences(Provenance& found, const std::string& path, const std::string& product) {
  const std::string directory = directory_of(path);
  const std::string root = has(path, "/targets/") ? path.substr(0, path.rfind("/targets/")) : directory_of(directory);
  const std::string stem = base_name(path).substr(0, base_name(path).find('.'));
  Strings places{directory};
  if (base_name(directory).starts_with("lib")) places.push_back(root);
  for (const std::string& name : {lower(product), stem + "*"})
    extend(places, expand_glob(fmt::format("{}/share/[dl]*[cs]/{}", root, name)));
  for (const std::string& place : places) {
    if (found.licences.empty()) add_licences_in(found, place);
  }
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
    } else if (const auto conda = from_conda(path)) {
      found[i] = *conda;
    } else {
      unowned.push_back(path);
    }
  }
  const std::map<std::string, SystemPackage> owners = find_system_packages(unowned);
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    if (const auto owner = owners.find(paths[i]); owner != owners.end()) found[i] = from_system(owner->second);
    const gpu::VendorLibrary* vendor = catalogue.vendor(libraries[i]->file_name());
    if (vendor != nullptr && !libraries[i]->home) add_nearby_licences(found[i], paths[i], vendor->product);
  }
  return found;
}

}  // namespace wheelfix::provenance
