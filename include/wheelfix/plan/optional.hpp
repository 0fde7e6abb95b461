// `--optional LIB`: lets files load without a library that they link, and use it where it is installed.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Replaces each dependency on an optional library with one on a generated shim, and moves the requirements that
/// provide the library to extras. Throws if a file could not load without the library.
Revision make_optional(const tree::Tree& tree, const Edits& step, const Context& context);

}  // namespace wheelfix::plan
