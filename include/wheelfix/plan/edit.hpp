// Applies the user's edits to a whole wheel, or to a bare ELF file.
#pragma once

#include "wheelfix/plan/edits.hpp"

namespace wheelfix::plan {

/// When bundling, later steps supply removed libraries, and may give `--keep-arch` something to match.
enum class Purpose : bool { edit, bundle };

/// Returns the GPUs named by `--keep-arch` that some file has code or data for.
gpu::Archs edit_wheel(resolve::Contents& contents, const Edits& edits, Purpose purpose, const Context& context);
resolve::Member edit_file(const resolve::Library& file, const std::vector<Edits>& edits, const Context& context);

/// Refuses if none of the GPUs of `--keep-arch` is `served`, and warns of each one that is not.
void require_served(const Edits& edits, const gpu::Archs& served, Notes& notes);
/// Throws if the wheel is for another system, has no ELF files, or has a damaged one.
void require_native(const resolve::Contents& contents, const Edits& scope);

}  // namespace wheelfix::plan
