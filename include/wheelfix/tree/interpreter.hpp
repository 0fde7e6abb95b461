// Finds a Python interpreter and computes its `sys.path` without running it. The logic follows `site.py`, including
// Debian's and Red Hat's patches.
#pragma once

#include "wheelfix/io/finding.hpp"
#include "wheelfix/system/system.hpp"

namespace wheelfix::tree {

struct PathDirectory {
  std::string path;
  bool is_site;  ///< true for a site-packages directory, false for a project directory on `sys.path`
};

struct Interpreter {
  std::string prefix;
  std::string launcher{};     ///< the path that starts the interpreter; empty if there is no working one
  std::string base_prefix{};  ///< the prefix of the real executable that the launcher resolves to
  std::string release{};      ///< "3.12" or "3.13t"; empty if unknown
  std::vector<PathDirectory> path{};
  Findings faults{};

  /// Returns 12 for Python 3.12, or nullopt if the version is unknown.
  [[nodiscard]] std::optional<unsigned> minor_version() const;
  /// Returns the ABI tag, such as "cp312".
  [[nodiscard]] std::string abi() const { return release.empty() ? "" : "cp" + replace_all(release, ".", ""); }
};

/// Returns true if `find_interpreter` would find installed packages in a directory.
bool has_installed_packages(const std::string& directory, const Sysroot& root);
/// Finds the interpreter of a virtual environment, prefix or site-packages. Throws if nothing is installed there.
Interpreter find_interpreter(const std::string& path, const System& system);

/// Returns the directories to search for a distribution by name: those at or just above the `hints`, and then the
/// `sys.path` of each Python that the environment variables point to.
Strings likely_sites(const Strings& hints, const System& system);
/// Returns the active virtual or conda environment, or else the prefix of the first Python on PATH.
std::string active_environment(const System& system);
/// Returns the prefixes of the Pythons and environments that are near the root of the file system, or where tools such
/// as Poetry keep them. Throws if there are none.
Strings find_environments(const System& system);
/// Returns a sentence that says where `find_environments` looks.
std::string describe_environment_search();
/// Returns true if a directory looks like a root file system, such as an unpacked container image.
bool is_file_system(const std::string& directory);

}  // namespace wheelfix::tree
