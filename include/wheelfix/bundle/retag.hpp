// Gives a bundled wheel the most compatible platform tags that it complies with, and reports changes to its tags.
#pragma once

#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::bundle {

/// `target` is the policy that `--plat` names. Throws if the wheel does not comply with it or, without a target, with
/// any policy.
plan::Revision retag(const tree::Tree& wheel, const resolve::Graph& graph, const std::optional<policy::Policy>& target,
                     const Options& options);

/// Retags a wheel that has no native code, which keeps the tags in its file name.
plan::Revision retag_pure(const tree::Tree& wheel);

}  // namespace wheelfix::bundle
