// What became of each dependency, for the dry run and the JSON.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

/// Sorted by kind.
std::vector<plan::Decision> decisions_of(const Closure& closure, const Placement& placement);

}  // namespace wheelfix::bundle
