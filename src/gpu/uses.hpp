// Who reaches a container. The CUDA and HIP runtimes do so through a wrapper, which holds a pointer to the container's
// start, and they take its length from its header. That use we know, and it holds when the container shrinks or moves.
// Host code can name a container too, as a caller of cuModuleLoadData does, and may count on its length or on what lies
// where in it.
#pragma once

#include "wheelfix/elf/image.hpp"
#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// Marks as `named` each container that anything but a wrapper leads to: an instruction, another pointer, or an
/// exported symbol. Where we cannot tell, that is all of them. `code` is the content's own, from the usual sections.
void mark_referenced_containers(const Content& content, DeviceCode& code);

/// Whether an instruction or an exported symbol leads into a section, so that relocations do not tell all its uses.
bool is_referenced_by_code(const Content& content, const elf::Image& image, const elf::Section& section);

}  // namespace wheelfix::gpu
