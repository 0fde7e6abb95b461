// What recorded runs have shown of their libraries. It names no path of the machine, so it can be committed, and
// serves the same packages wherever they are installed.
#pragma once

#include <map>
#include <set>

#include "wheelfix/io/text.hpp"

namespace wheelfix::record {

struct LibraryUse {
  std::string build;  ///< `elf::build_mark`; empty for a stub
  bool is_called = false;
  /// The C++ functions that were called here only because it was the first of several libraries to define them.
  std::set<std::string> shared_calls{};
};

struct Profile {
  /// The versions of the distributions that have libraries, in the sites from which any was loaded.
  std::map<std::string, std::string> distributions{};
  /// Those that were loaded, by their paths in their sites, or else by `external_name`.
  std::map<std::string, LibraryUse> libraries{};
  /// The GPU driver that a run looked for, if that run found none. Its GPU libraries then had nothing to do.
  std::string missing_driver{};

  /// Both throw if that is of other files than the profile has under their names.
  void add(const std::string& name, const LibraryUse& use);
  void add(const Profile& more);
};

/// "*/libfoo.so.1", for a library that lies in no site.
std::string external_name(const std::string& path);
bool is_external(const std::string& name);

Profile read_profile(const std::string& path);
std::string to_text(const Profile& profile);

}  // namespace wheelfix::record
