// The plan of `bundle`: a wheel that loads on a clean machine. src/plan/bundle.cpp lists its steps.
#pragma once

#include "wheelfix/plan/bundle_options.hpp"
#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Refuses unless the gate's load rules pass the result, or fail it only for what the plan's notes tell.
Plan plan_bundle(const tree::Tree& input, const EditSteps& steps, const BundleOptions& options, const Context& context);

}  // namespace wheelfix::plan
