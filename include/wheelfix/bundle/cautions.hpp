// Libraries that load after bundling, and then do not work as they did.
#pragma once

#include "wheelfix/bundle/closure.hpp"

namespace wheelfix::bundle {

/// Those that the catalogue warns of, and second copies of what a requirement brings. Refuses those that are sure to
/// fail.
Findings find_cautions(const tree::Tree& wheel, const Closure& closure, const resolve::Outside& outside,
                       const Options& options);

}  // namespace wheelfix::bundle
