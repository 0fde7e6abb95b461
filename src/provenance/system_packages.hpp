// Reads the dpkg, apk and rpm databases directly, without running a package manager.
#pragma once

#include <map>

#include "wheelfix/io/text.hpp"

namespace wheelfix::provenance {

struct SystemPackage {
  std::string type;  ///< the purl type and namespace, such as "deb/debian"
  std::string name;
  std::string version;
  std::string architecture{};
  Strings licence_files{};  ///< as the package lists them, without `root`
  std::string epoch{};      ///< only for rpm; dpkg includes the epoch in the version
  std::string root{};       ///< the sysroot that it is installed in, or ""
};

/// Maps each path to the package that owns it, if any. The paths must have their symlinks resolved.
std::map<std::string, SystemPackage> find_system_packages(const Strings& paths);

/// Returns the ID in os-release, such as "debian" or "almalinux". `root` is "" for the running system.
std::string system_id(const std::string& root);

}  // namespace wheelfix::provenance
