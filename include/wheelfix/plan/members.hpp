// The edits that touch no ELF file: removing members, and changing requirements.
#pragma once

#include "wheelfix/plan/edits.hpp"

namespace wheelfix::plan {

/// Returns the names of the libraries that went.
Strings remove_files(resolve::Contents& contents, const Edits& edits, Notes& notes);
/// Refuses if a file still needs one of the `removed` libraries.
void require_unneeded(const resolve::Contents& contents, Strings removed);
/// Applies `--keep-arch` to the kernels that ROCm keeps in data files. Returns the GPUs that it found data for.
gpu::Archs filter_data(resolve::Contents& contents, const Edits& edits, const Context& context);
void edit_requirements(wheel::Headers& metadata, const Edits& edits, Notes& notes);

}  // namespace wheelfix::plan
