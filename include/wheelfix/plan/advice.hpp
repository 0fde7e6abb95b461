// What a user should hear about a bundle that succeeded.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

void advise(const resolve::Contents& contents, const Closure& closure, const resolve::Outside& outside,
            const BundleOptions& options, Notes& notes);

}  // namespace wheelfix::plan
