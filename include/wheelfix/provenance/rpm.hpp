// rpm's database, read as a file: SQLite from rpm 4.16 on, and before that Berkeley DB, as in manylinux_2_28.
#pragma once

#include "wheelfix/provenance/system_packages.hpp"

namespace wheelfix::provenance {

/// The packages that own these real paths, in the system whose root is `root`: "" for this one, or a sysroot.
/// Throws if there is a database and it is damaged.
std::map<std::string, SystemPackage> find_in_rpm(const std::string& root, const Strings& paths);

}  // namespace wheelfix::provenance
