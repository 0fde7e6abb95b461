// A directory of the build machine does not travel with the wheel, and so leaves each search path. These stay.
#pragma once

#include "wheelfix/bundle/closure.hpp"

namespace wheelfix::bundle {

/// Fills in `kept_paths`: what the user's edits added, and the directories in which a file finds a library that is
/// left to the user's machine.
Closure with_kept_paths(Closure closure, const plan::EditSteps& steps, const BundledEdits& edits);

}  // namespace wheelfix::bundle
