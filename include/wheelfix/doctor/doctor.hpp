// `doctor`: runs the rules of `wheelfix check` on an installed environment, as this system would load it.
// `check::assess` decides how severe each finding is, and `fixes.cpp` adds the command that fixes it.
#pragma once

#include "wheelfix/check/check.hpp"
#include "wheelfix/resolve/system_libraries.hpp"
#include "wheelfix/tree/read_environment.hpp"

namespace wheelfix::doctor {

struct Diagnosis {
  std::string name;
  std::string version;  ///< empty if the distribution has no dist-info
  Findings findings{};
};

struct DoctorReport {
  /// One entry for each selected distribution, and one called "python" if the interpreter itself has a problem.
  std::vector<Diagnosis> diagnoses;
  std::size_t unchecked = 0;  ///< the number of files skipped: executables, and libraries for other platforms
};

/// Checks the distributions that match one of the globs in `packages`, or all distributions if there are no globs. If
/// `options.driver` is empty, the system's own NVIDIA driver is checked.
DoctorReport diagnose(const tree::Environment& environment, const Strings& packages, const check::Options& options,
                      const gpu::Catalogue& catalogue, const resolve::SystemLibraries& system_libraries,
                      Workers& workers);

}  // namespace wheelfix::doctor
