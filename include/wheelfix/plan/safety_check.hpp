// What worked before a plan must work after it. src/plan/safety_check.cpp explains how that is judged.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

enum class Purpose : bool {
  edit,    ///< the result is final
  bundle,  ///< libraries are yet to be found for it, and the load rules will judge what comes of that
};

/// The plan, with a warning for each harm that is unsure or forced. Refuses for any other.
/// `steps` are the edits that made it.
Plan with_safety_check(const Plan& plan, const EditSteps& steps, Purpose purpose, const policy::Platform& platform,
                       const Context& context);

/// The part of that which holds a wheel variant to its claims, for the libraries that `bundle` has added.
Findings check_variant_claims(const Plan& plan, bool force, const Context& context);
/// The part of that which a file can be held to alone, for a library on its way into a wheel.
Findings check_edited_library(const tree::FilePtr& before, const tree::FilePtr& after, const Edits& step);

}  // namespace wheelfix::plan
