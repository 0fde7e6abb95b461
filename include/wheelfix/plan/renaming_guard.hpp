// A renamed symbol may be one by which a file meets what lies outside its tree, where the load rules cannot look.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::plan {

/// Refuses, short of `--force`, to rename a module's init function, or a versioned import from a library that is not
/// in the tree.
void require_safe_renaming(const tree::Tree& tree, const Edits& step);

}  // namespace wheelfix::plan
