// The safety check: what worked before a plan must work after it. src/plan/safety_check.cpp explains the method.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

enum class Purpose : bool {
  edit,    ///< the result is final
  bundle,  ///< libraries will still be bundled, and the load rules will check that result
};

/// Returns the plan with a warning for each regression that is uncertain or forced. Throws for any other regression.
/// `steps` are the edits that produced the plan.
Plan with_safety_check(const Plan& plan, const EditSteps& steps, Purpose purpose, const policy::Platform& platform,
                       const Context& context);

/// Checks only that a wheel variant still matches its declared properties, after `bundle` has added libraries.
Findings check_variant_claims(const Plan& plan, bool force, const Context& context);
/// Runs only the checks that need no other files, for a library that is edited while it is being bundled.
Findings check_edited_library(const tree::FilePtr& before, const tree::FilePtr& after, const Edits& step);

}  // namespace wheelfix::plan
