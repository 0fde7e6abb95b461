// A wheel has no symbolic links, so a library that must answer to several names gets a tiny library for each further
// one, which only loads it.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

/// The other names that a bundled library with this file name must answer to.
Strings names_beside(const Component& component, const std::string& file_name);
/// A forwarder for each of those names, of each library.
plan::Revision add_forwarders(const Closure& closure, const Placement& placement);

/// A library for `directory` that needs a component by its file name. Loading it has the loader know the component by
/// that name from then on, which loading it by its path does not.
plan::PlannedFile preload_forwarder(const Component& component, const Placed& placed, const std::string& directory,
                                    policy::Libc libc);

}  // namespace wheelfix::bundle
