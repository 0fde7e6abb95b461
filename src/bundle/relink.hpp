// Updates each file's DT_NEEDED entries, SONAME and RPATH so that it finds its dependencies at their final paths.
#pragma once

#include "bundle/closure.hpp"
#include "bundle/placement.hpp"

namespace wheelfix::bundle {

/// Fills in `kept_paths`. Directories of the build host are normally removed from RPATHs. The exceptions are those that
/// the user's edits added, and those in which a file finds a user-provided library.
Closure with_kept_paths(Closure closure, const plan::EditSteps& steps, const BundledEdits& edits);

/// Fills in `opened_as` and `opens`, so that a library with a hashed name can still be opened by the name that a file
/// passes to dlopen.
Closure with_opened_names(Closure closure, const resolve::Installation& wheel,
                          const resolve::ExternalLibraries& external, const Options& options);

// A wheel has no symlinks. So a library with several names gets a forwarder for each extra name: a tiny library that
// only loads the real one.

/// Returns the names other than `file_name` by which a bundled library must be loadable.
Strings alias_names(const Component& component, const std::string& file_name);
/// Adds a forwarder for each alias of each library.
plan::Revision add_forwarders(const Closure& closure, const Placement& placement);

/// Returns a forwarder in `directory` that depends on the component by its file name. Once that is loaded, the loader
/// matches the component by that name, which it does not if the component is loaded by path.
plan::PlannedFile preload_forwarder(const Component& component, const Placed& placed, const std::string& directory,
                                    policy::Libc libc);

struct RelinkSettings {
  std::string directory;  ///< the directory of the bundled libraries, which comes first in an RPATH
  policy::Libc libc;
  const plan::EditSteps& edits;  ///< for `--modify-vendor` and `--page-size`
  bool may_patch = true;
  std::vector<ExternalWheels::DlopenCandidate> dlopen_candidates{};  ///< what a file that calls dlopen may open
};

/// Adds every bundled file to the wheel, and relinks all the files that may be edited.
plan::Revision relink(const Closure& closure, const Placement& placement, const RelinkSettings& settings,
                      Workers& workers);

/// True for a non-vendor file of the wheel that calls dlopen, and so may open a library by a computed name.
bool may_dlopen(const Component& component);

/// Returns the `$ORIGIN`-relative RPATH entry that points from one installed directory to another.
std::string origin_entry(const std::string& from, const std::string& to);

}  // namespace wheelfix::bundle
