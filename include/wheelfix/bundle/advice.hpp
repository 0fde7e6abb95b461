// What a user should hear about a bundle that succeeded.
#pragma once

#include "wheelfix/bundle/closure.hpp"

namespace wheelfix::bundle {

Findings advise(const Closure& closure, const resolve::Outside& outside, const Options& options,
                const std::vector<ExternalWheels::Unlisted>& within_reach);

}  // namespace wheelfix::bundle
