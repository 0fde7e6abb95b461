// What a machine adds to an installation. It is read in one place, and handed down; nothing below `cli` looks at the
// environment. A Machine that is left as it is constructed is a clean one, and has none of this.
#pragma once

#include <map>
#include <optional>

#include "wheelfix/system/sysroot.hpp"

namespace wheelfix {

struct PathEntry {
  std::string directory;
  std::string source;  ///< the variable or the flag that it comes from
};

/// The library by which programs reach NVIDIA's driver.
constexpr const char* kDriverLibrary = "libcuda.so.1";

struct System {
  Sysroot root{};
  std::vector<PathEntry> library_path{};
  Strings preloads{};                                      ///< LD_PRELOAD, and then `/etc/ld.so.preload`
  bool has_system_libraries = false;                       ///< whether the cache and the system's directories count
  std::multimap<std::string, std::string> loader_cache{};  ///< paths by name, in the cache's order
  Strings configured_directories{};                        ///< of `ld.so.conf`, whether or not the cache has seen them
  std::map<std::string, std::string> variables{};          ///< those that decide which Python runs, and what it finds
  std::string driver{};                                    ///< the version of NVIDIA's, if that shows
  std::string own_prefix{};                                ///< where wheelfix itself is installed

  /// The names of all libraries on the library path and in the cache.
  [[nodiscard]] Strings library_names() const;
  /// "" if it is not set.
  [[nodiscard]] std::string variable(const std::string& name) const;
  /// The first program of this name on PATH, or "".
  [[nodiscard]] std::string find_program(const std::string& name) const;
  /// Each file of this name on the library path and in the cache, in the loader's order.
  [[nodiscard]] Strings copies_of(const std::string& library) const;
};

/// `ldpaths`, if given, stands in for LD_LIBRARY_PATH and the system's directories.
System this_system(const std::optional<std::string>& ldpaths = std::nullopt);
/// An unpacked image. Our environment says nothing of it, so `ldpaths` is its LD_LIBRARY_PATH.
System system_under(const std::string& directory, const std::optional<std::string>& ldpaths);

/// The version in the real name of one of the driver's libraries, such as `libcuda.so.580.65.06`, or "".
std::string driver_version_of(const Sysroot& root, const std::string& path);

}  // namespace wheelfix
