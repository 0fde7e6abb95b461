// `check --together`: checks wheels that are installed into one environment. Most are third-party wheels, so the rules
// that only concern publishing are skipped, and `check::assess` decides the severity of the other findings.
#pragma once

#include "wheelfix/check/check.hpp"
#include "wheelfix/tree/other_packages.hpp"

namespace wheelfix::release {

struct JointVerdict {
  std::vector<Findings> findings;  ///< for each wheel, errors first
  std::size_t installations = 0;   ///< one for each Python and platform that has wheels of its own
  Strings not_provided{};          ///< the required distributions that were not provided
};

JointVerdict check_together(const std::vector<tree::PackedTree>& wheels, const tree::OtherPackages& with_packages,
                            const check::Options& options, const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::release
