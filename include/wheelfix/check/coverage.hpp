// Which GPUs the device code of a wheel serves. The gate and the comparison of releases both ask here.
#pragma once

#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::check {

/// How much of a file's device code runs on one GPU. A container weighs as much as its largest image.
struct Coverage {
  Coverage(const gpu::DeviceCode& code, const gpu::Arch& gpu);

  /// Pruning and static libraries leave a few small containers for GPUs that the file as a whole is not built for.
  [[nodiscard]] bool is_significant() const { return supported_weight != 0 && supported_weight * 10 >= weight; }

  std::size_t containers = 0;
  std::size_t lacking = 0;
  std::size_t ptx_only = 0;
  std::size_t toolkit_dependent = 0;  ///< those that it runs with some toolkits only
  std::size_t unjudged = 0;           ///< those in which only something newer than the tables could serve it
  std::uint64_t weight = 0;
  std::uint64_t supported_weight = 0;
  std::uint64_t native_weight = 0;
};

enum class GpuSupport : std::uint8_t {
  none,
  leftovers_only,
  helper_ptx_only,  ///< the main file has nothing for the GPU, and no other has machine code for it
  unjudged,
  served,
};

/// Loose files in one directory are mostly one for each architecture, and become one.
std::vector<resolve::DeviceFile> with_loose_files_joined(const std::vector<resolve::DeviceFile>& files);
GpuSupport gpu_support_of(const std::vector<resolve::DeviceFile>& files, const gpu::Arch& gpu);

}  // namespace wheelfix::check
