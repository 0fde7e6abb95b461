// Plans `wheelfix bundle`, which makes a wheel load on a system that has only the platform policy's libraries.
// src/bundle/bundle.cpp lists the steps.
#pragma once

#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::bundle {

/// Throws if the result would fail the load rules of `wheelfix check`. Non-fatal problems become the plan's findings.
plan::Plan plan_bundle(const tree::Tree& input, const plan::EditSteps& edits, const Options& options,
                       const plan::Context& context);

}  // namespace wheelfix::bundle
