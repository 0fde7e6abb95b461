// The edits that make ELF files smaller: stripping, and pruning and recompressing their device code.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

// Older NVIDIA drivers cannot read what `--recompress` writes.

/// Refuses if one of these files would stop working on a driver that runs it now, unless the step names a newer one as
/// the oldest that must work. It is asked first, since compressing takes minutes.
Findings require_driver_for_zstd(const std::vector<tree::FilePtr>& files, const Edits& step, const Context& context);

/// Edits all of these files. Of what it met, only what concerns GPUs is filled in.
EditedFiles slim_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       const Context& context);

/// The file next to `name` that has its checksum or signature, or "".
std::string find_checksum_file(const std::string& name, const tree::Tree& tree);

}  // namespace wheelfix::plan
