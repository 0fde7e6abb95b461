// What a user should hear about a bundle that succeeded.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

Notes advise(const Closure& closure, const resolve::Outside& outside, const BundleOptions& options);

}  // namespace wheelfix::plan
