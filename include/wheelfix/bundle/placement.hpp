// Where each component will lie once the wheel is installed, and under which name.
#pragma once

#include "wheelfix/bundle/closure.hpp"
#include "wheelfix/bundle/programs.hpp"
#include "wheelfix/plan/licences.hpp"

namespace wheelfix::bundle {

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
                const tree::Tree& wheel, const ExternalWheels& external, const Options& options, Workers& workers);

}  // namespace wheelfix::bundle
