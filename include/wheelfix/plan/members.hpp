// The edits that take whole files away.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// `--remove-file`.
Revision remove_files(const tree::Tree& tree, const Edits& step);

struct UnwantedData {
  Strings names;
  gpu::Archs served;  ///< the GPUs that there is data for
};
/// `--keep-arch`, for the kernels that ROCm's libraries among `files` keep in data files.
UnwantedData data_for_other_gpus(const std::vector<tree::FilePtr>& files, const Edits& step,
                                 const gpu::Catalogue& catalogue);

}  // namespace wheelfix::plan
