// Drops device code from a linked library with no rebuild. No address changes: each container keeps its place, lists
// fewer images, and is filled up with zeros, which deflate to nothing.
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// Keeps, in each container, the images that the runtime would choose on these GPUs. `code` is the content's own.
/// Reads the result back, and throws if a GPU that was served no longer is.
Content prune(const Content& content, const DeviceCode& code, const ArchList& wanted);

}  // namespace wheelfix::gpu
