// A search path leads to a linked library only if both wheels lie in one site-packages, as files. `uv run --with` has
// several, and under `--link-mode symlink` a file's real directory is in uv's cache. There a generated module loads the
// linked libraries, and elsewhere it does nothing.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

/// Tells of the files that such a module cannot serve.
plan::Revision serve_layers(const tree::Tree& wheel, const Closure& closure, const Placement& placement,
                            const std::vector<ExternalWheels::Unlisted>& unlisted, const resolve::Outside& outside,
                            const Options& options);

}  // namespace wheelfix::bundle
