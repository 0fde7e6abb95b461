// A profile lists the libraries that recorded runs loaded and called. It has no absolute paths, so it can be committed,
// and it applies to the same packages wherever they are installed.
#pragma once

#include <map>
#include <set>

#include "wheelfix/io/text.hpp"

namespace wheelfix::record {

struct LibraryUse {
  std::string build;  ///< `elf::build_fingerprint`; empty for a stub
  bool is_called = false;
  /// The C++ functions that were called here only because it was the first of several libraries to define them.
  std::set<std::string> shared_calls{};
};

struct Profile {
  /// The version of each distribution that has libraries, for every site-packages from which a library was loaded.
  std::map<std::string, std::string> distributions{};
  /// The loaded libraries, by their paths relative to site-packages, or else by `external_name`.
  std::map<std::string, LibraryUse> libraries{};
  /// The GPU driver that a run searched for and did not find. The GPU libraries were then unused for that reason alone.
  std::string missing_driver{};

  /// Both overloads merge their argument into the profile. They throw if it has a different build or version of
  /// something that the profile already has.
  void add(const std::string& name, const LibraryUse& use);
  void add(const Profile& more);
};

/// Returns the profile's name for a library outside any site-packages, such as "*/libfoo.so.1".
std::string external_name(const std::string& path);
bool is_external(const std::string& name);

Profile read_profile(const std::string& path);
std::string to_text(const Profile& profile);

}  // namespace wheelfix::record
