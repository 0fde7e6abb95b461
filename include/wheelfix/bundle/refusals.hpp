// What `bundle` refuses unless the user says that it is meant.
#pragma once

#include "wheelfix/bundle/options.hpp"

namespace wheelfix::bundle {

/// For a result that would be wrong. With `--force` it returns the finding, as a warning.
Finding refuse_unless_forced(const Finding& finding, const Options& options);
/// For an option that cannot be carried out. With `--missing-ok` it returns the finding, as a warning.
Finding refuse_unless_missing_ok(const Finding& finding, const Options& options);

}  // namespace wheelfix::bundle
