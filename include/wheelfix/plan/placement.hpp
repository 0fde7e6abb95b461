// Where each component will lie once the wheel is installed, and under which name.
#pragma once

#include "wheelfix/plan/closure.hpp"
#include "wheelfix/plan/programs.hpp"

namespace wheelfix::plan {

struct Placed {
  PlannedFile planned;   ///< under its final name, edited but not yet relinked. Empty for a linked component
  std::string location;  ///< in the imagined installation
  bool renamed = false;  ///< it has a hash in its name
  /// Where a search path must lead to find it. A linked library may have several.
  Strings directories{};

  [[nodiscard]] std::string file_name() const { return base_name(location); }
};

/// One for each component.
using Placement = std::vector<Placed>;

struct BundledLibrary {
  resolve::LibraryPtr source;
  std::string member;
};

std::vector<BundledLibrary> bundled_libraries(const Closure& closure, const Placement& placement);

/// The libraries to be bundled, in the order of the closure, each under the name that edits know it by.
std::vector<PlannedFile> files_to_bundle(const Closure& closure, const BundledEdits& edits);

/// `bundled` are those same files once they are edited. Refuses if two files want one place.
Placement place(const Closure& closure, const std::vector<PlannedFile>& bundled, const MovedPrograms& moved,
                const tree::Tree& wheel, const ExternalWheels& external, const BundleOptions& options,
                Workers& workers);

}  // namespace wheelfix::plan
