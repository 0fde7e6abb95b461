// Where each component will lie once the wheel is installed, and under which name.
#pragma once

#include "bundle/closure.hpp"
#include "wheelfix/plan/licences.hpp"

namespace wheelfix::bundle {

// No fixed path leads from `bin/` to site-packages. So a program in `.data/scripts` that needs a library there moves
// to `<name>.scripts/` in site-packages, and leaves a launcher.

struct MovedPrograms {
  plan::Revision revision;
  std::map<std::string, std::string> names;  ///< old to new
};

/// A program that looks beside its own file takes its siblings along. Refuses if it names one that cannot follow.
MovedPrograms move_programs(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external_wheels,
                            const Options& options);

struct Placed {
  plan::PlannedFile planned;  ///< under its final name, edited but not yet relinked. Empty for a linked component
  std::string location;       ///< in the imagined installation
  bool renamed = false;       ///< it has a hash in its name
  /// Where a search path must lead to find it. A linked library may have several.
  Strings directories{};

  [[nodiscard]] std::string file_name() const { return base_name(location); }
};

/// One for each component.
using Placement = std::vector<Placed>;

std::vector<plan::BundledLibrary> bundled_libraries(const Closure& closure, const Placement& placement);

/// The libraries to be bundled, in the order of the closure, each under the name that edits know it by.
std::vector<plan::PlannedFile> files_to_bundle(const Closure& closure, const BundledEdits& edits);

/// `bundled` are those same files once they are edited. Refuses if two files want one place.
Placement place(const Closure& closure, const std::vector<plan::PlannedFile>& bundled, const MovedPrograms& moved,
                const tree::Tree& wheel, const ExternalWheels& external_wheels, const Options& options,
                Workers& workers);

// The data files that a vendor library reads from beside itself, such as rocBLAS's kernels.

/// All of them, at the same place relative to each bundled copy. None is read until it is written.
plan::Revision find_data_files(const Closure& closure, const Placement& placement, const gpu::Catalogue& catalogue,
                               const Options& options);

}  // namespace wheelfix::bundle
