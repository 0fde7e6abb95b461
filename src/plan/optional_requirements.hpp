// The requirements that provide optional libraries.
#pragma once

#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Moves each requirement that provides only `optional` libraries to an extra. `required` has the libraries that the
/// wheel still depends on.
wheel::Headers move_to_extras(const wheel::Package& package, const Strings& optional, const Strings& required,
                              const gpu::Catalogue& catalogue, Findings& findings);

/// Returns the pip command that installs a library for this package, or "" if none is known. `package` may be null.
std::string install_command(const std::string& library, const wheel::Package* package, const Strings& required,
                            const gpu::Catalogue& catalogue);

}  // namespace wheelfix::plan
