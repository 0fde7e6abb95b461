// The `Requires-Dist` lines that bring the linked libraries.
#pragma once

#include "wheelfix/bundle/closure.hpp"

namespace wheelfix::bundle {

/// Requires the distributions of the linked libraries, unless the wheel does already. What an extra brings stays with
/// that extra, and so does what only its users need. Refuses if a requirement of the wheel's rules the libraries out.
plan::Revision require_linked(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external,
                              const resolve::Outside& outside, const Options& options);

}  // namespace wheelfix::bundle
