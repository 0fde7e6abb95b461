// Finds direct references to containers. The CUDA and HIP runtimes access a container through a wrapper, which points
// to its start, and read its length from its header. That still works after the container shrinks or moves. Host code
// can also refer to a container directly, as a caller of cuModuleLoadData does, and may then depend on its length or
// its internal layout.
#pragma once

#include "wheelfix/elf/image.hpp"
#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// Sets `named` on each container that is referenced by anything other than a wrapper: an instruction, another pointer,
/// or an exported symbol. If that cannot be determined, all are marked. `code` must have been read from the standard
/// device code sections of `content`.
void mark_referenced_containers(const Content& content, DeviceCode& code);

/// Returns true if an instruction or an exported symbol refers into the section, in which case relocations do not show
/// all its uses.
bool is_referenced_by_code(const Content& content, const elf::Image& image, const elf::Section& section);

}  // namespace wheelfix::gpu
