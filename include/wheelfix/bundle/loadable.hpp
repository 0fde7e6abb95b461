// The judgement of a bundle's result. The rules are the gate's; this only decides what a finding means for `bundle`.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

/// Refuses if a file that the plan adds would be installed where another file, or a directory of others, is.
void require_installable(const plan::Plan& plan);

/// `outside`, with the libraries that the closure leaves to the user's machine as excluded ones.
resolve::Outside left_outside(resolve::Outside outside, const Closure& closure);

/// Refuses if a root would load a namesake of the library that was found for it.
void require_chosen_copies(const resolve::Graph& graph, const Closure& closure, const Placement& placement);

/// Runs the gate's load rules. Refuses if a file would not load, and returns the other findings as warnings.
Findings require_loadable(const plan::Plan& plan, const resolve::Installation& installed, const resolve::Graph& graph,
                          const Options& options, const plan::Context& context);

}  // namespace wheelfix::bundle
