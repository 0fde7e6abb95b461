// What goes into dist-info for bundled libraries: their licence texts, and a CycloneDX bill of materials.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

void add_paperwork(resolve::Contents& contents, const Closure& closure, const Classifier& classifier,
                   const Context& context);

}  // namespace wheelfix::plan
