// The system's settings that affect how an installation loads. `cli` reads them once and passes them down; no other
// module reads the environment. A default-constructed System has no settings and no libraries.
#pragma once

#include <map>
#include <optional>

#include "wheelfix/system/sysroot.hpp"

namespace wheelfix {

struct PathEntry {
  std::string directory;
  std::string source;  ///< the variable or the flag that it comes from
};

/// The library through which applications use the NVIDIA driver.
constexpr const char* kDriverLibrary = "libcuda.so.1";

struct System {
  Sysroot root{};
  std::vector<PathEntry> library_path{};
  Strings preloads{};                 ///< LD_PRELOAD, and then `/etc/ld.so.preload`
  bool has_system_libraries = false;  ///< whether to search `ld.so.cache` and the system directories
  std::multimap<std::string, std::string> loader_cache{};  ///< `ld.so.cache`: paths by name, in the cache's order
  Strings configured_directories{};                        ///< from `ld.so.conf`, even if they are not in the cache yet
  std::map<std::string, std::string> variables{};          ///< the environment variables that affect Python
  std::string driver{};                                    ///< the NVIDIA driver's version, if it can be determined
  std::string own_prefix{};                                ///< where wheelfix itself is installed

  /// Returns the names of all libraries on the library path and in `ld.so.cache`.
  [[nodiscard]] Strings library_names() const;
  /// Returns the value of an environment variable, or "" if it is not set.
  [[nodiscard]] std::string variable(const std::string& name) const;
  /// Returns the first executable with this name on PATH, or "".
  [[nodiscard]] std::string find_program(const std::string& name) const;
  /// Returns each file with this name on the library path and in `ld.so.cache`, in the loader's search order.
  [[nodiscard]] Strings copies_of(const std::string& library) const;
};

/// Reads the running system. `ldpaths`, if given, replaces LD_LIBRARY_PATH and the system directories.
System this_system(const std::optional<std::string>& ldpaths = std::nullopt);
/// Reads the running system as a program that starts on it sees it, without the settings that only affect bundling.
System this_system_at_run_time();
/// Reads an unpacked image. This process's environment does not apply to the image, so `ldpaths` is its
/// LD_LIBRARY_PATH.
System system_under(const std::string& directory, const std::optional<std::string>& ldpaths);

/// Returns the version in the real name of an NVIDIA driver library, such as `libcuda.so.580.65.06`, or "".
std::string driver_version_of(const Sysroot& root, const std::string& path);

}  // namespace wheelfix
