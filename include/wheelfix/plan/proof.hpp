// Loads the planned wheel as a clean machine would, before anything is written.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

/// Throws if a library, a version or a versioned symbol would be missing.
resolve::Graph prove(const resolve::Contents& contents, const Closure& closure, resolve::Outside outside,
                     const Linker& linker, Notes& notes);

}  // namespace wheelfix::plan
