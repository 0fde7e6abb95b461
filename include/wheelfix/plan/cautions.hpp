// Libraries that load after bundling, and then do not work as they did.
#pragma once

#include "wheelfix/plan/placement.hpp"

namespace wheelfix::plan {

/// Those that the catalogue warns of, second copies of what a requirement brings, and renamed ones that are dlopened.
Notes find_cautions(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                    const resolve::Outside& outside);

}  // namespace wheelfix::plan
