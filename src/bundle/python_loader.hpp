// Generated Python modules that load libraries when a package is imported.
#pragma once

#include "bundle/placement.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::bundle {

// `--preload`: a generated module that loads the libraries when a package is imported.

/// Makes each top-level package load the bundled and linked libraries, and those that an `earlier` preloader loaded
/// and that are still to be had. `directory` is the location of the bundled ones.
plan::Revision add_preloader(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                             const tree::Preloader& earlier, const std::string& directory,
                             const resolve::ExternalLibraries& external, const Options& options);

// A search path leads to a linked library only if both wheels lie in one site-packages, as files. `uv run --with` has
// several, and under `--link-mode symlink` a file's real directory is in uv's cache. There a generated module loads the
// linked libraries, and elsewhere it does nothing.

/// Tells of the files that such a module cannot serve.
plan::Revision add_link_module(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                               const std::vector<ExternalWheels::DlopenCandidate>& dlopen_candidates,
                               const resolve::ExternalLibraries& external, const Options& options);

}  // namespace wheelfix::bundle
