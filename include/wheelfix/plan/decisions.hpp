// What became of each dependency, for the dry run and the JSON.
#pragma once

#include "wheelfix/plan/placement.hpp"

namespace wheelfix::plan {

/// Sorted by kind.
std::vector<Decision> decisions_of(const Closure& closure, const Placement& placement);

}  // namespace wheelfix::plan
