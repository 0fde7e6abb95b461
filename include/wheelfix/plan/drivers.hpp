// Older NVIDIA drivers cannot read what `--recompress` writes.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"

namespace wheelfix::plan {

/// Refuses if one of these files would stop working on a driver that runs it now, unless the step names a newer one as
/// the oldest that must work. It is asked first, since compressing takes minutes.
Findings require_driver_for_zstd(const std::vector<tree::FilePtr>& files, const Edits& step, const Context& context);

}  // namespace wheelfix::plan
