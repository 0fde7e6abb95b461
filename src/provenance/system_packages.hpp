// The system's package databases, read as files: dpkg's, apk's and rpm's.
#pragma once

#include <map>

#include "wheelfix/io/text.hpp"

namespace wheelfix::provenance {

struct SystemPackage {
  std::string type;  ///< as in a purl: "deb/debian"
  std::string name;
  std::string version;
  std::string architecture{};
  Strings licence_files{};  ///< as the package lists them, without `root`
  std::string epoch{};      ///< rpm's; dpkg has it in the version
  std::string root{};       ///< the sysroot that it is installed in, or ""
};

/// The package that owns each of these real paths, where one does.
std::map<std::string, SystemPackage> find_system_packages(const Strings& paths);

/// "debian", "almalinux". `root` is "" for this machine.
std::string system_id(const std::string& root);

}  // namespace wheelfix::provenance
