// Drops device code from a linked library with no rebuild.
#pragma once

#include "wheelfix/gpu/rewriting.hpp"

namespace wheelfix::gpu {

/// Keeps, in each container, the images that the runtime would choose on these GPUs, which may be none.
/// Throws if a GPU that was served no longer is.
Rewritten prune(const Rewritten& file, const ArchList& wanted);

}  // namespace wheelfix::gpu
