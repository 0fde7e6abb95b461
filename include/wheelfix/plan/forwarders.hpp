// A wheel has no symbolic links, so a library that must answer to several names gets a tiny library for each further
// one, which only loads it.
#pragma once

#include "wheelfix/plan/placement.hpp"

namespace wheelfix::plan {

/// The other names that a bundled library with this file name must answer to.
Strings names_beside(const Component& component, const std::string& file_name);
/// A forwarder for each of those names, of each library.
Revision add_forwarders(const Closure& closure, const Placement& placement);

/// A library for `directory` that needs a component by its file name. Loading it has the loader know the component by
/// that name from then on, which loading it by its path does not.
PlannedFile name_giver(const Component& component, const Placed& placed, const std::string& directory,
                       policy::Libc libc);

}  // namespace wheelfix::plan
