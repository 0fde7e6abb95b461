// cuBLASLt keeps the kernels of its newest GPUs in a section of their own, `.cask_resource`.
#pragma once

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/io/finding.hpp"

namespace wheelfix::gpu {

/// Empties that section's containers and shortens the file, if none of them is wanted. Otherwise, or if not every use
/// of the section is known, the content stays as it is.
Content empty_resources(const Content& content, const ArchList& wanted, Findings& findings);

}  // namespace wheelfix::gpu
