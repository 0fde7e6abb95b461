// What loaded before an edit must load after it.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"

namespace wheelfix::plan {

/// Refuses, short of `--force`, if a name that led to a library would lead to another or to none, or if a symbol would
/// go missing. Returns as warnings whatever else the gate's load rules would newly fail: a name that the user adds, for
/// one, may be meant to come from elsewhere.
Findings require_loads_as_before(const tree::Tree& before, const tree::Tree& after, const EditSteps& steps,
                                 const policy::Platform& platform, const Context& context);

}  // namespace wheelfix::plan
