// The plan of `bundle`: a wheel that loads on a clean machine. src/bundle/bundle.cpp lists its steps.
#pragma once

#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::bundle {

/// Refuses unless the gate's load rules pass the result, or fail it only for what the plan's notes tell.
plan::Plan plan_bundle(const tree::Tree& input, const plan::EditSteps& edits, const Options& options,
                       const plan::Context& context);

}  // namespace wheelfix::bundle
