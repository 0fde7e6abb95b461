// Decides the installed path and name of each component.
#pragma once

#include "bundle/closure.hpp"
#include "wheelfix/plan/licences.hpp"

namespace wheelfix::bundle {

// There is no fixed relative path from `bin/` to site-packages. So an executable in `.data/scripts` that depends on a
// library there moves to `<name>.scripts/` in site-packages, and a launcher script replaces it.

struct MovedPrograms {
  plan::Revision revision;
  std::map<std::string, std::string> names;  ///< maps each old name to the new one
};

/// Moves those executables. If one locates files relative to itself, the other files in its directory move with it.
/// Throws if it mentions a file that cannot be moved.
MovedPrograms move_programs(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external_wheels,
                            const Options& options);

struct Placed {
  plan::PlannedFile planned;  ///< with its final name, edited but not yet relinked; empty if linked
  std::string location;       ///< the path in the simulated installation
  bool renamed = false;       ///< true if the name has a hash
  /// The directories that an RPATH must contain to find the file. A linked library may have several.
  Strings directories{};

  [[nodiscard]] std::string file_name() const { return base_name(location); }
};

/// Indexed by ComponentId.
using Placement = std::vector<Placed>;

std::vector<plan::BundledLibrary> bundled_libraries(const Closure& closure, const Placement& placement);

/// Returns the libraries to bundle, in the order of the closure, each under the name that `--only` matches.
std::vector<plan::PlannedFile> files_to_bundle(const Closure& closure, const BundledEdits& edits);

/// Assigns each component its path. `bundled` is the edited result of `files_to_bundle`. Throws if two files collide.
Placement place(const Closure& closure, const std::vector<plan::PlannedFile>& bundled, const MovedPrograms& moved,
                const tree::Tree& wheel, const ExternalWheels& external_wheels, const Options& options,
                Workers& workers);

/// Returns the data files that vendor libraries read relative to their own path, such as rocBLAS's kernels. Each keeps
/// its position relative to the bundled library. None is read until it is written.
plan::Revision find_data_files(const Closure& closure, const Placement& placement, const gpu::Catalogue& catalogue,
                               const Options& options);

}  // namespace wheelfix::bundle
