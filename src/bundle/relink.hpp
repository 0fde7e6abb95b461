// Makes each file reach what it needs once all is in place: new names, pins, and a search path.
#pragma once

#include "bundle/closure.hpp"
#include "bundle/placement.hpp"

namespace wheelfix::bundle {

// A directory of the build machine does not travel with the wheel, and so leaves each search path. These stay.

/// Fills in `kept_paths`: what the user's edits added, and the directories in which a file finds a library that is
/// left to the user's machine.
Closure with_kept_paths(Closure closure, const plan::EditSteps& steps, const BundledEdits& edits);

// A library that gets a hash in its name must still answer to the name by which a file dlopens it.

/// Fills in `opened_as` and `opens`.
Closure with_opened_names(Closure closure, const resolve::Installation& wheel,
                          const resolve::ExternalLibraries& external, const Options& options);

// A wheel has no symbolic links, so a library that must answer to several names gets a tiny library for each further
// one, which only loads it.

/// The other names that a bundled library with this file name must answer to.
Strings alias_names(const Component& component, const std::string& file_name);
/// A forwarder for each of those names, of each library.
plan::Revision add_forwarders(const Closure& closure, const Placement& placement);

/// A library for `directory` that needs a component by its file name. Loading it has the loader know the component by
/// that name from then on, which loading it by its path does not.
plan::PlannedFile preload_forwarder(const Component& component, const Placed& placed, const std::string& directory,
                                    policy::Libc libc);

struct RelinkSettings {
  std::string directory;  ///< the location of the bundled libraries, which comes first in a path
  policy::Libc libc;
  const plan::EditSteps& edits;  ///< for `--modify-vendor` and `--page-size`
  bool may_patch = true;
  std::vector<ExternalWheels::DlopenCandidate> dlopen_candidates{};  ///< what a file that calls dlopen may open
};

/// Puts every bundled file into the wheel, and edits all that may be edited.
plan::Revision relink(const Closure& closure, const Placement& placement, const RelinkSettings& settings,
                      Workers& workers);

/// Whether it is one of the project's files, and can open a library by a name that it puts together.
bool may_dlopen(const Component& component);

/// The entry of a search path that leads from one installed directory to another.
std::string origin_entry(const std::string& from, const std::string& to);

}  // namespace wheelfix::bundle
