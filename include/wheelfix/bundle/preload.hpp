// `--preload`: a generated module that loads the libraries when a package is imported.
#pragma once

#include "wheelfix/bundle/placement.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::bundle {

/// Makes each top-level package load the bundled and linked libraries, and those that an `earlier` preloader loaded
/// and that are still to be had. `directory` is the location of the bundled ones.
plan::Revision add_preloader(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                             const tree::Preloader& earlier, const std::string& directory,
                             const resolve::Outside& outside, const Options& options);

}  // namespace wheelfix::bundle
