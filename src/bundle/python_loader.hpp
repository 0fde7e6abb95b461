// Generated Python modules that load libraries when a package is imported.
#pragma once

#include "bundle/placement.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::bundle {

/// Implements `--preload`. Makes each top-level package load the bundled and linked libraries on import, plus those
/// that an `earlier` preloader loaded and that are still available. `directory` contains the bundled libraries.
plan::Revision add_preloader(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                             const tree::Preloader& earlier, const std::string& directory,
                             const resolve::ExternalLibraries& external, const Options& options);

/// Adds a module that loads the linked libraries when the RPATH cannot find them, and warns about the files that it
/// does not cover.
///
/// An RPATH finds a linked library only if both wheels are installed, as regular files, in the same site-packages.
/// That fails with `uv run --with`, which uses several site-packages directories, and with `--link-mode symlink`, where
/// a file's real directory is in uv's cache. In other environments the module does nothing.
plan::Revision add_link_module(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                               const std::vector<ExternalWheels::DlopenCandidate>& dlopen_candidates,
                               const resolve::ExternalLibraries& external, const Options& options);

}  // namespace wheelfix::bundle
