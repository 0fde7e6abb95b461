#include "wheelfix/provenance/system_packages.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/trace.hpp"
#include "wheelfix/provenance/rpm.hpp"

namespace wheelfix::provenance {
namespace {

using Owners = std::map<std::string, SystemPackage>;

/// The value that follows `key` at the start of a line.
std::string field_of(std::string_view text, const std::string& key) {
  const std::size_t at = text.starts_with(key) ? 0 : text.find("\n" + key);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + key.size() + (text.starts_with(key) ? 0 : 1));
  return std::string(text.substr(0, text.find('\n')));
}

/// Where `/lib` is a link to `/usr/lib`, a database may list a file under either.
Strings spellings_of(const std::string& path) {
  const bool merged = path.starts_with("/usr/") && real_path(path.substr(4)) == path;
  return merged ? Strings{path, path.substr(4)} : Strings{path};
}

/// A package is a paragraph, in which an `F:` line names a directory and the `R:` lines after it name its files.
void find_in_apk(const Strings& paths, const std::string& system, Owners& owners) {
  std::map<std::string, std::string> wanted;
  for (const std::string& path : paths) {
    for (const std::string& spelling : spellings_of(path)) wanted[spelling] = path;
  }
  SystemPackage package{"apk/" + system, "", ""};
  std::string directory;
  for (const std::string& line : words(text_if_any("/lib/apk/db/installed"), "\n")) {
    const std::string value = line.substr(std::min<std::size_t>(2, line.size()));
    if (line.starts_with("P:")) package.name = value;
    if (line.starts_with("V:")) package.version = value;
    if (line.starts_with("A:")) package.architecture = value;
    if (line.starts_with("F:")) directory = "/" + value;
    if (!line.starts_with("R:")) continue;
    if (const auto found = wanted.find(join_path(directory, value)); found != wanted.end())
      owners.emplace(found->second, package);
  }
}

/// `stem` is that of the package's list of files: "zlib1g:amd64", or a name alone.
SystemPackage describe_deb(const std::string& stem, const std::string& status, const std::string& system) {
  const Strings parts = split(stem, ":");
  SystemPackage package{"deb/" + system, parts.at(0), ""};
  const std::string heading = "\nPackage: " + package.name + "\n";
  for (std::size_t at = status.find(heading); at != std::string::npos; at = status.find(heading, at + 1)) {
    const std::string_view paragraph = std::string_view(status).substr(at, status.find("\n\n", at) - at);
    package.version = field_of(paragraph, "Version: ");
    package.architecture = field_of(paragraph, "Architecture: ");
    if (parts.size() == 1 || parts[1] == package.architecture) break;
  }
  package.licence_files = {"/usr/share/doc/" + package.name + "/copyright"};
  return package;
}

/// One pass over dpkg's lists serves all the paths.
void find_in_dpkg(Strings paths, const std::string& system, Owners& owners) {
  const std::string status = "\n" + text_if_any("/var/lib/dpkg/status");
  std::map<std::string, Strings> spellings;
  for (const std::string& path : paths) spellings[path] = spellings_of(path);
  for (const std::string& list : expand_glob("/var/lib/dpkg/info/?*.list")) {
    if (paths.empty()) break;
    const std::string files = text_if_any(list);
    const auto is_listed = [&](const std::string& it) { return has(files, "\n" + it + "\n"); };
    std::erase_if(paths, [&](const std::string& path) {
      if (std::ranges::none_of(spellings[path], is_listed)) return false;
      owners.emplace(path, describe_deb(base_name(list.substr(0, list.rfind('.'))), status, system));
      return true;
    });
  }
}

/// The sysroot that holds a path, or "".
std::string root_of(const std::string& path) {
  for (std::string root = directory_of(path); root.size() > 1; root = directory_of(root)) {
    if (is_directory(root + "/var/lib/rpm") || is_directory(root + "/usr/lib/sysimage/rpm")) return root;
  }
  return "";
}

}  // namespace

std::string text_if_any(const std::string& path) {
  try {
    return read_text(path);
  } catch (const Error&) {
    return "";
  }
}

std::string system_id(const std::string& root) {
  const std::string id = lower(replace_all(field_of(text_if_any(root + "/etc/os-release"), "ID="), "\"", ""));
  return id.empty() || id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos ? "linux"
                                                                                                            : id;
}

Owners find_system_packages(const Strings& paths) {
  Owners owners;
  Strings of_system;
  std::map<std::string, Strings> by_root;
  for (const std::string& path : paths) {
    if (matches_any({"/usr/*", "/lib*", "/opt/*"}, path)) of_system.push_back(path);
    by_root[root_of(path)].push_back(path);
  }
  if (!of_system.empty()) {
    find_in_apk(of_system, system_id(""), owners);
    find_in_dpkg(of_system, system_id(""), owners);
  }
  for (const auto& [root, files] : by_root) {
    try {
      owners.merge(find_in_rpm(root, files));
    } catch (const Error& error) {
      trace("rpm's database tells nothing: {}", error.what());
    }
  }
  return owners;
}

}  // namespace wheelfix::provenance
