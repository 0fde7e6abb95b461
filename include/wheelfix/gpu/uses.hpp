// Who reaches a container. The CUDA and HIP runtimes do so through a wrapper, which holds a pointer to the container's
// start, and they take its length from its header. That use we know, and it holds when the container shrinks or moves.
// Host code can name a container too, as a caller of cuModuleLoadData does, and may count on its length or on what lies
// where in it.
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// Marks as `named` each container that anything but a wrapper leads to: an instruction, another pointer, or an
/// exported symbol. Where we cannot tell, that is all of them. `code` is the content's own, from the usual sections.
void mark_named_containers(const Content& content, DeviceCode& code);

}  // namespace wheelfix::gpu
