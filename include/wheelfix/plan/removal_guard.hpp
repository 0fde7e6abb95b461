// The guard of `--remove-needed`.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"

namespace wheelfix::plan {

/// Loads the tree as it was and as it would be, and refuses if a symbol would be left without a definition.
/// Warns where there is no telling.
Findings require_removed_libraries_unused(const tree::Tree& before, const tree::Tree& after, const EditSteps& steps,
                                          const policy::Platform& platform, const Context& context);

}  // namespace wheelfix::plan
