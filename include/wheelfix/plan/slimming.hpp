// The edits that make ELF files smaller: stripping, and pruning and recompressing their device code.
#pragma once

#include "wheelfix/plan/file_edits.hpp"

namespace wheelfix::plan {

/// Edits all of these files. Of what it met, only what concerns GPUs is filled in.
EditedFiles slim_files(const std::vector<tree::FilePtr>& files, const Edits& step, const Context& context);

}  // namespace wheelfix::plan
