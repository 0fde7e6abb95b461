// The data files that a vendor library reads from beside itself, such as rocBLAS's kernels.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

/// All of them, at the same place relative to each bundled copy. None is read until it is written.
plan::Revision find_data_files(const Closure& closure, const Placement& placement, const gpu::Catalogue& catalogue,
                               const Options& options);

}  // namespace wheelfix::bundle
