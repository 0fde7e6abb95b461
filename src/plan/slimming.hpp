// The edits that make ELF files smaller: stripping, and pruning and recompressing their device code.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

// Older NVIDIA drivers cannot read the zstd-compressed code that `--recompress` writes.

/// Throws if one of these files would stop working on a driver that runs it now, unless `--driver` names a new enough
/// minimum version. Call it before compressing, which takes minutes.
Findings require_driver_for_zstd(const std::vector<tree::FilePtr>& files, const Edits& step, const Context& context);

/// Strips, prunes and recompresses all of `files`. Only the GPU fields of the result's `MatchedNames` are filled in.
EditedFiles slim_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       const Context& context);

/// Returns the file next to `name` that has its checksum or signature, or "".
std::string find_checksum_file(const std::string& name, const tree::Tree& tree);

}  // namespace wheelfix::plan
