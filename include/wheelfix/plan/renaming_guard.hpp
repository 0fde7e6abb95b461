// A renamed symbol may be one by which a file meets what lies outside its tree, where the load rules cannot look.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/tree/file.hpp"

namespace wheelfix::plan {

/// Refuses, short of `--force`, to rename a module's init function, or a versioned import from a library that is not
/// among the `files`.
void require_safe_renaming(const std::vector<tree::FilePtr>& files, const Edits& step);

}  // namespace wheelfix::plan
