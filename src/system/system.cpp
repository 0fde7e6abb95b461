#include "wheelfix/system/system.hpp"

#include <bit>

#include <set>
#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix {
namespace {

/// Reads `ld.so.cache` in the format used since glibc 2.2, which may follow a table in the old format. Entries for
/// specific hardware capabilities are skipped.
std::multimap<std::string, std::string> read_loader_cache(const Sysroot& root) {
  std::multimap<std::string, std::string> paths;
  try {
    const std::string text = root.read_text_or_empty("/etc/ld.so.cache");
    const ByteView cache = as_bytes(text).subspan(std::min(text.find("glibc-ld.so.cache1.1"), text.size()));
    const auto word = [&](std::uint64_t at, unsigned width) { return load(cache, at, width, std::endian::native); };
    for (std::uint64_t i = 0, at = 48; i < word(20, 4); ++i, at += 24) {
      if (word(at + 16, 8) == 0) paths.emplace(string_at(cache, word(at + 4, 4)), string_at(cache, word(at + 8, 4)));
    }
  } catch (const Error&) {
    paths.clear();  // the loader also ignores a corrupt cache
  }
  return paths;
}

void read_loader_configuration(const Sysroot& root, const std::string& path, Strings& directories, int depth) {
  if (depth > 8) return;
  for (const std::string& line : split_nonempty(root.read_text_or_empty(path), "\n")) {
    const std::string_view entry = trim(std::string_view(line).substr(0, line.find('#')));
    if (entry.starts_with('/')) add_once(directories, entry);
    if (!entry.starts_with("include ")) continue;
    for (const std::string& file : root.glob("/", join_path(directory_of(path), trim(entry.substr(8)))))
      read_loader_configuration(root, file, directories, depth + 1);
  }
}

/// Appends the directories in `list`. glibc accepts both colons and semicolons as separators.
void add_library_path(System& system, const std::string& list, const std::string& source) {
  for (const std::string& directory : split_nonempty(list, ":;")) system.library_path.push_back({directory, source});
}

void read_system(System& system) {
  const Sysroot& root = system.root;
  system.has_system_libraries = true;
  system.loader_cache = read_loader_cache(root);
  read_loader_configuration(root, "/etc/ld.so.conf", system.configured_directories, 0);
  extend(system.preloads, split_nonempty(root.read_text_or_empty("/etc/ld.so.preload"), " \t\n:"));
  for (const std::string& path : system.copies_of(kDriverLibrary)) {
    // An image's `compat` library may be older than the mounted driver later on the path, so use the newest.
    system.driver = std::max(system.driver, driver_version_of(root, path));
  }
}

void read_process(System& system, const std::optional<std::string>& ldpaths) {
  add_library_path(system, ldpaths.value_or(environment("LD_LIBRARY_PATH")), ldpaths ? "--ldpaths" : "LD_LIBRARY_PATH");
  system.preloads = split_nonempty(environment("LD_PRELOAD"), " :");
  for (const char* name : {"PATH", "HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE",
                           "PYTHONNOUSERSITE", "CC", "ASAN_OPTIONS", "LD_LIBRARY_PATH", "LD_PRELOAD"})
    system.variables[name] = environment(name);
  system.own_prefix = directory_of(directory_of(real_path("/proc/self/exe")));
  if (!ldpaths) read_system(system);
}

}  // namespace

std::string System::variable(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

std::string System::find_program(const std::string& name) const {
  for (const std::string& directory : split_nonempty(variable("PATH"), ":")) {
    if (std::string path = join_path(directory, name); root.is_file(path)) return path;
  }
  return "";
}

Strings System::library_names() const {
  std::set<std::string> names;
  for (const auto& [name, path] : loader_cache) names.insert(name);
  for (const PathEntry& entry : library_path) {
    for (const std::string& name : root.list(entry.directory)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

Strings System::copies_of(const std::string& library) const {
  Strings paths;
  for (const PathEntry& entry : library_path) add_once(paths, entry.directory + "/" + library);
  for (auto [it, end] = loader_cache.equal_range(library); it != end; ++it) add_once(paths, it->second);
  std::erase_if(paths, [&](const std::string& path) { return !root.is_file(path); });
  return paths;
}

System this_system(const std::optional<std::string>& ldpaths) {
  System system;
  add_library_path(system, environment("AUDITWHEEL_LD_LIBRARY_PATH"), "AUDITWHEEL_LD_LIBRARY_PATH");
  read_process(system, ldpaths);
  return system;
}

System this_system_at_run_time() {
  System system;
  read_process(system, std::nullopt);
  return system;
}

System system_under(const std::string& directory, const std::optional<std::string>& ldpaths) {
  if (!is_directory(directory)) {
    throw usage_error("`--root {}` is not a directory", directory)
        .with_hint("pass a directory that contains the image's extracted file system");
  }
  System system{Sysroot(directory)};
  add_library_path(system, ldpaths.value_or(""), "LD_LIBRARY_PATH");
  system.variables["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  // An image's files do not say which user runs it. Assume the first user who has installed packages with `--user`.
  Strings homes = system.root.glob("/home", "*");
  homes.insert(homes.begin(), "/root");
  const auto home = std::ranges::find_if(
      homes, [&](const std::string& path) { return !system.root.glob(path + "/.local", "lib/python3*").empty(); });
  if (home != homes.end()) system.variables["HOME"] = *home;
  read_system(system);
  return system;
}

std::string driver_version_of(const Sysroot& root, const std::string& path) {
  const std::string version = LibraryName(root.real_path(path)).version;
  // On WSL the file is `libcuda.so.1.1`, whatever the driver's version.
  const bool is_version = version.find_first_not_of("0123456789.") == std::string::npos && version.find('.') == 3;
  return is_version ? version : "";
}

}  // namespace wheelfix
