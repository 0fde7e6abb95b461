// `check --together`: wheels that are installed into one environment. They are mostly other people's, so the rules
// that only concern publishing are left out, and `check::assess` decides how severe the other findings are.
#pragma once

#include "wheelfix/check/check.hpp"
#include "wheelfix/tree/other_packages.hpp"

namespace wheelfix::release {

struct JointVerdict {
  std::vector<Findings> findings;  ///< for each wheel, errors first
  std::size_t installations = 0;   ///< one for each Python and platform that has wheels of its own
  Strings unseen{};                ///< the distributions that are required, and were not given
};

JointVerdict check_together(const std::vector<tree::PackedTree>& wheels, const tree::OtherPackages& with_packages,
                            const check::Options& options, const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::release
