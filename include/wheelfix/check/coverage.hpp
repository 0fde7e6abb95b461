// Determines which GPUs a wheel's device code runs on. Both `check` and `diff` use this, so they agree.
#pragma once

#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::check {

/// How much of a file's device code runs on one GPU. The weight of a fatbin is the size of its largest image.
struct Coverage {
  Coverage(const gpu::DeviceCode& code, const gpu::Arch& gpu);

  /// Returns true if at least a tenth of the code runs on the GPU. Pruning and static libraries leave a few small
  /// fatbins for GPUs that the file as a whole is not built for.
  [[nodiscard]] bool is_significant() const { return supported_weight != 0 && supported_weight * 10 >= weight; }

  std::size_t containers = 0;
  std::size_t unsupported = 0;        ///< fatbins with no code for the GPU
  std::size_t unsupported_blank = 0;  ///< the unsupported fatbins that have no kernels to run
  std::size_t ptx_only = 0;           ///< fatbins that run on the GPU only through PTX
  std::size_t toolkit_dependent = 0;  ///< fatbins that run on the GPU only with some toolkits
  std::size_t unchecked = 0;          ///< fatbins whose only candidate code is too new to check
  std::uint64_t weight = 0;
  std::uint64_t supported_weight = 0;
  std::uint64_t native_weight = 0;
};

enum class GpuSupport : std::uint8_t {
  none,
  leftovers_only,   ///< only a few small fatbins run on the GPU
  helper_ptx_only,  ///< the largest file has no code for the GPU, and the others have only PTX
  unchecked,
  supported,
};

/// Merges the standalone device code files of each directory, because there is usually one for each architecture.
std::vector<resolve::DeviceFile> merge_standalone_files(const std::vector<resolve::DeviceFile>& files);
GpuSupport gpu_support_of(const std::vector<resolve::DeviceFile>& files, const gpu::Arch& gpu);

}  // namespace wheelfix::check
