// `doctor`: the gate's rules on an installed environment, as this machine would load it.
// `check::assess` decides how severe each finding is, and `remedies.cpp` adds the command that fixes it.
#pragma once

#include "wheelfix/check/check.hpp"
#include "wheelfix/resolve/system_libraries.hpp"
#include "wheelfix/tree/read_environment.hpp"

namespace wheelfix::doctor {

struct Diagnosis {
  std::string name;
  std::string version;  ///< empty if it has no dist-info
  Findings findings{};
};

struct DoctorReport {
  /// One for each distribution that was asked for, and one called "python" if the interpreter has a fault.
  std::vector<Diagnosis> diagnoses;
  std::size_t unjudged = 0;  ///< the programs, and the libraries for other platforms
};

/// Of the distributions that match one of `packages`, or with none, of all. Without `options.driver`, the machine's own
/// driver is judged.
DoctorReport diagnose(const tree::Environment& environment, const Strings& packages, const check::Options& options,
                      const gpu::Catalogue& catalogue, const resolve::SystemLibraries& system_libraries,
                      Workers& workers);

}  // namespace wheelfix::doctor
