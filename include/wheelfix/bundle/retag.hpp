// Gives a bundled wheel the best tags that are true, and tells of each claim that changes.
#pragma once

#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::bundle {

/// `target` is the policy that `--plat` names. Throws if that, or without one every policy, is out of reach.
plan::Revision retag(const tree::Tree& wheel, const resolve::Graph& graph, const std::optional<policy::Policy>& target,
                     const Options& options);

/// A wheel without native code keeps the tags of its file's name.
plan::Revision retag_pure(const tree::Tree& wheel);

}  // namespace wheelfix::bundle
