// A Python, and the `sys.path` that it would have. Nothing is run: this follows `site.py`, with Debian's and Red Hat's
// changes to it.
#pragma once

#include "wheelfix/io/finding.hpp"
#include "wheelfix/system/system.hpp"

namespace wheelfix::tree {

struct PathDirectory {
  std::string path;
  bool is_site;  ///< an installer's, and not a project's that is merely on the path
};

struct Interpreter {
  std::string prefix;
  std::string launcher{};     ///< the path by which it is started, if there is one that works
  std::string base_prefix{};  ///< of the program behind that
  std::string release{};      ///< "3.12" or "3.13t"; empty if unknown
  std::vector<PathDirectory> path{};
  Findings faults{};

  /// As in a wheel's tags: "cp312".
  [[nodiscard]] std::string abi() const { return release.empty() ? "" : "cp" + replace_all(release, ".", ""); }
};

/// Whether `find_interpreter` would find anything installed in a directory.
bool has_installed_packages(const std::string& directory, const Sysroot& root);
/// `path` is a virtual environment, a prefix or a site-packages. Throws if nothing is installed there.
Interpreter find_interpreter(const std::string& path, const System& system);

/// The directories in which to look for a distribution by name: those at or just above the `hints`, and then the
/// `sys.path` of each Python that the machine's variables point to.
Strings likely_sites(const Strings& hints, const System& system);
/// The active virtual or conda environment, or else the prefix of the first Python on PATH.
std::string active_environment(const System& system);
/// The system's Pythons, and the virtual and conda environments that lie near the top of the file system.
Strings find_environments(const System& system);
/// Whether a directory is the top of some machine's file system.
bool is_file_system(const std::string& directory);

}  // namespace wheelfix::tree
