// Libraries that load after bundling, and then do not work as they did.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

/// Those that the catalogue warns of, second copies of what a requirement brings, and renamed ones that are dlopened.
Findings find_cautions(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                       const resolve::Outside& outside);

}  // namespace wheelfix::bundle
