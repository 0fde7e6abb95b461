// Gives a bundled wheel the best tags that are true.
#pragma once

#include "wheelfix/plan/options.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::plan {

/// The policy that `--plat` names, if it names one. Throws if it is not for this wheel's files.
std::optional<policy::Policy> target_policy(const resolve::Contents& contents, const BundleOptions& options);

/// Throws if the target, or with no target every policy, is out of reach.
void retag(wheel::Package& package, const resolve::Graph& graph, const std::optional<policy::Policy>& target,
           const BundleOptions& options, Notes& notes);

}  // namespace wheelfix::plan
