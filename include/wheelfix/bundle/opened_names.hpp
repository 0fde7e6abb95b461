// A library that gets a hash in its name must still answer to the name by which a file dlopens it.
#pragma once

#include "wheelfix/bundle/closure.hpp"

namespace wheelfix::bundle {

/// Fills in `opened_as` and `opens`.
Closure with_opened_names(Closure closure, const resolve::Installation& wheel, const resolve::Outside& outside,
                          const Options& options);

}  // namespace wheelfix::bundle
