// Turns plain and LZ4 images of CUDA code into zstd, as nvcc's `--compress-mode=size` would have made them.
#pragma once

#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix::gpu {

constexpr int kDefaultZstdLevel = 19;

/// Where frames are kept for later runs: DIRECTORY/v1/SHA256-RECIPE.zst is a zstd frame of the code with that hash.
/// A frame is unpacked and compared before it is used, so a damaged one is only a miss.
struct FrameCache {
  std::string directory{};  ///< empty if there is no cache
  bool read_only = false;
};

bool can_recompress(const Container& container, const DeviceImage& image);

/// An image that would be no smaller stays as it is. This waits for the workers, so it must not run on one.
Rewritten recompress(const Rewritten& file, int level, const FrameCache& cache, Workers& workers, Findings& findings);

}  // namespace wheelfix::gpu
