// The data files that a vendor library reads from beside itself, such as rocBLAS's kernels.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

/// Adds them at the same place relative to the bundled copy, leaving out those for GPUs that are not among `gpus`.
/// Returns the GPUs that it found data for.
gpu::Archs add_data_files(resolve::Contents& contents, const Part& part, const gpu::Archs& gpus,
                          const Classifier& classifier, const Context& context);

}  // namespace wheelfix::plan
