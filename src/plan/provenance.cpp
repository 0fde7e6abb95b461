#include "wheelfix/plan/provenance.hpp"

#include <nlohmann/json.hpp>

#include "wheelfix/io/limits.hpp"

namespace wheelfix::plan {
namespace {

bool is_licence(const std::string& path) {
  return matches_any({"licen[cs]e*", "*eula*", "copying*", "copyright*", "notice*"}, lower(base_name(path)));
}

std::string text_if_any(const std::string& path) {
  try {
    return read_text(path);
  } catch (const Error&) {
    return "";  // a database that cannot be read just tells nothing
  }
}

std::string purl(std::string_view type, const std::string& name, const std::string& version) {
  const auto escaped = [](const std::string& text) { return replace_all(replace_all(text, "+", "%2B"), ":", "%3A"); };
  return fmt::format("pkg:{}/{}@{}", type, escaped(name), escaped(version));
}

void add_licences(Provenance& found, const std::string& directory, bool all = false) {
  for (const std::string& name : all&& is_directory(directory) ? list_tree(directory) : list_directory(directory)) {
    const std::string path = join_path(directory, name);
    if ((all || is_licence(name)) && is_file(path))
      found.licences.emplace(name, zip::Item{.name = name, .content = content_of(text_if_any(path))});
  }
}

Provenance from_distribution(resolve::Provider& provider) {
  const std::string version = provider.package.metadata.get("Version");
  Provenance found{provider.package.name(), version, purl("pypi", provider.package.name(), version)};
  for (const auto& [location, name] : provider.files) {
    if (is_licence(name) || has(name, ".dist-info/licenses/"))
      found.licences.emplace(base_name(name), provider.open(location)->member.item);
  }
  return found;
}

/// A library installed by pip, or a toolkit put together from wheels, which keeps their metadata in `dist-info/`.
std::optional<Provenance> from_dist_info(const std::string& path) {
  std::string directory = directory_of(path);
  for (int up = 0; up < 4 && directory.size() > 1; ++up, directory = directory_of(directory)) {
    Strings infos = expand_glob(directory + "/dist-info/*.dist-info");
    extend(infos, expand_glob(directory + "/*.dist-info"));
    for (const std::string& info : infos) {
      if (!has(text_if_any(info + "/RECORD"), "/" + base_name(path) + ",")) continue;
      const wheel::Headers metadata(text_if_any(info + "/METADATA"));
      const std::string name = wheel::normalise(metadata.get("Name"));
      Provenance found{name, metadata.get("Version"), purl("pypi", name, metadata.get("Version"))};
      add_licences(found, info);
      add_licences(found, info + "/licenses", true);
      return found;
    }
  }
  return std::nullopt;
}

std::optional<Provenance> from_conda(const std::string& path) {
  const std::string prefix = path.substr(0, path.rfind(has(path, "/targets/") ? "/targets/" : "/lib/"));
  for (const std::string& file : expand_glob(prefix + "/conda-meta/*.json")) {
    const std::string text = text_if_any(file);
    if (!has(text, "\"" + path.substr(prefix.size() + 1) + "\"")) continue;
    const auto record = nlohmann::json::parse(text, nullptr, false);
    const auto field = [&](const char* key) {
      return record.contains(key) && record[key].is_string() ? record[key].get<std::string>() : "";
    };
    Provenance found{field("name"), field("version"), purl("conda", field("name"), field("version"))};
    if (!field("extracted_package_dir").empty())
      add_licences(found, field("extracted_package_dir") + "/info/licenses", true);
    for (const auto& listed : record.value("files", nlohmann::json::array())) {
      if (listed.is_string() && listed.get<std::string>().starts_with("share/licenses/"))
        add_licences(found, directory_of(prefix + "/" + listed.get<std::string>()), true);
    }
    return found;
  }
  return std::nullopt;
}

/// The value that follows `key` at the start of a line.
std::string field_of(std::string_view text, const std::string& key) {
  const std::size_t at = text.starts_with(key) ? 0 : text.find("\n" + key);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + key.size() + (at == 0 ? 0 : 1));
  return std::string(text.substr(0, text.find('\n')));
}

/// The paragraph of a database in which `marker` stands.
std::string paragraph_with(const std::string& database, const std::string& marker) {
  const std::size_t at = database.find(marker);
  if (at == std::string::npos) return "";
  const std::size_t start = database.rfind("\n\n", at) + 1;
  return database.substr(start, database.find("\n\n", at + 1) - start);
}

/// dpkg and apk. One pass over dpkg's lists serves all the paths.
void from_system(std::map<std::string, Provenance*> wanted) {
  const std::string system = replace_all(field_of(text_if_any("/etc/os-release"), "ID="), "\"", "");
  const std::string apk = text_if_any("/lib/apk/db/installed");
  for (const auto& [path, found] : wanted) {
    const std::string entry = paragraph_with(apk, "\nR:" + base_name(path) + "\n");
    if (!entry.empty() && matches_any({"/lib/*", "/usr/lib/*"}, path))
      *found = {field_of(entry, "P:"), field_of(entry, "V:"),
                purl("apk/" + system, field_of(entry, "P:"), field_of(entry, "V:"))};
  }
  const std::string status = text_if_any("/var/lib/dpkg/status");
  for (const std::string& list : expand_glob("/var/lib/dpkg/info/*.list")) {
    if (wanted.empty()) break;
    const std::string files = text_if_any(list);
    std::erase_if(wanted, [&](const auto& entry) {
      const std::string& path = entry.first;
      if (!has(files, "\n" + path + "\n") && !(path.starts_with("/usr/") && has(files, "\n" + path.substr(4) + "\n")))
        return false;
      const std::string name = base_name(list.substr(0, std::min(list.find(':'), list.size() - 5)));
      const std::string version = field_of(paragraph_with(status, "Package: " + name + "\n"), "Version: ");
      *entry.second = {name, version, purl("deb/" + system, name, version)};
      add_licences(*entry.second, "/usr/share/doc/" + name);
      return true;
    });
  }
}

/// A toolkit's root, or the documentation directories of its prefix.
void from_nearby(Provenance& found, const std::string& path, const std::string& product) {
  const std::string directory = directory_of(path);
  const std::string root = has(path, "/targets/") ? path.substr(0, path.rfind("/targets/")) : directory_of(directory);
  const std::string stem = base_name(path).substr(0, base_name(path).find('.'));
  Strings places{directory};
  if (base_name(directory).starts_with("lib")) places.push_back(root);
  for (const std::string& name : {lower(product), stem + "*"})
    extend(places, expand_glob(fmt::format("{}/share/[dl]*[cs]/{}", root, name)));
  for (const std::string& place : places) {
    if (found.licences.empty()) add_licences(found, place);
  }
}

}  // namespace

std::vector<Provenance> trace(const std::vector<const Part*>& parts, const Classifier& classifier,
                              const gpu::Catalogue& catalogue) {
  std::vector<Provenance> found(parts.size());
  std::map<std::string, Provenance*> unknown;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string path = real_path(parts[i]->library->location);
    if (resolve::Provider* wheel = classifier.wheel_of(*parts[i]->library)) {
      found[i] = from_distribution(*wheel);
    } else if (const auto python = from_dist_info(path)) {
      found[i] = *python;
    } else if (const auto conda = from_conda(path)) {
      found[i] = *conda;
    } else if (matches_any({"/usr/*", "/lib*", "/opt/*"}, path)) {
      unknown[path] = &found[i];
    }
  }
  if (!unknown.empty()) from_system(unknown);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const gpu::VendorLibrary* vendor = catalogue.vendor(parts[i]->file_name());
    if (vendor != nullptr && parts[i]->library->origin == resolve::Origin::host)
      from_nearby(found[i], real_path(parts[i]->library->location), vendor->product);
  }
  return found;
}

}  // namespace wheelfix::plan
