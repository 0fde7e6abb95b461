// The judgement of a bundle's result. The rules are the gate's; this only decides what a finding means for `bundle`.
#pragma once

#include "wheelfix/plan/placement.hpp"

namespace wheelfix::plan {

/// Refuses if a file that the plan adds would be installed where another file, or a directory of others, is.
void require_installable(const Plan& plan);

/// `outside`, with the libraries that the closure leaves to the user's machine as excluded ones.
resolve::Outside left_outside(resolve::Outside outside, const Closure& closure);

/// Refuses if a root would load a namesake of the library that was found for it.
void require_chosen_copies(const resolve::Graph& graph, const Closure& closure, const Placement& placement);

/// Runs the gate's load rules. Refuses if a file would not load, and returns the other findings as warnings.
Notes require_loadable(const Plan& plan, const resolve::Installation& installed, const resolve::Graph& graph,
                       const BundleOptions& options, const Context& context);

}  // namespace wheelfix::plan
