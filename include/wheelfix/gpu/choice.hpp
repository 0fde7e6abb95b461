// Which images of a container the named GPUs need.
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// For each image, whether the runtime could choose it on one of these GPUs, or on a later one if PTX is asked for.
std::vector<bool> images_to_keep(const Container& container, const ArchList& wanted);

}  // namespace wheelfix::gpu
