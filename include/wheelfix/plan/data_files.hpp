// The data files that a vendor library reads from beside itself, such as rocBLAS's kernels.
#pragma once

#include "wheelfix/plan/placement.hpp"

namespace wheelfix::plan {

/// All of them, at the same place relative to each bundled copy. None is read until it is written.
Revision find_data_files(const Closure& closure, const Placement& placement, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::plan
