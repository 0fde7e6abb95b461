// Device code is made smaller in up to three steps: `prune`, `recompress` and `compact`. The first two leave each
// container where it starts, with zeros behind it, and the last takes the zeros out. Each step works out where the
// code then lies, so that the file, which may be slow to read, is read back only once.
#pragma once

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/finding.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix::gpu {

/// An ELF file, and the containers that it is meant to have in the usual sections.
struct Rewritten {
  Content content;
  DeviceCode code;
};

/// `code` is the content's own. Containers that host code names are marked, and no step touches them.
Rewritten start_rewriting(const Content& content, DeviceCode code);
/// Throws unless the content has just the containers and images that it is meant to.
void require_reads_back(const Rewritten& file);

/// An image of a fat binary, and its new bytes if it gets any.
struct ReplacedImage {
  DeviceImage image;
  std::optional<Content> bytes{};
};
/// Gives a fat binary just these images, which take no more room than it has. Returns it as it will be.
Container rewrite_fatbin(const Container& container, const std::vector<ReplacedImage>& images, Patches& patches);

Bytes little_endian(std::uint64_t value);

// Drops device code from a linked library with no rebuild.

// Which images of a container the named GPUs need.

/// For each image, whether the runtime could choose it on one of these GPUs, or on a later one if PTX is asked for.
std::vector<bool> images_to_keep(const Container& container, const ArchList& wanted);

/// Keeps, in each container, the images that the runtime would choose on these GPUs, which may be none.
/// Throws if a GPU that was served no longer is.
Rewritten prune(const Rewritten& file, const ArchList& wanted);

// Turns plain and LZ4 images of CUDA code into zstd, as nvcc's `--compress-mode=size` would have made them.

constexpr int kDefaultZstdLevel = 19;

/// Where frames are kept for later runs: DIRECTORY/v1/SHA256-RECIPE.zst is a zstd frame of the code with that hash.
/// A frame is unpacked and compared before it is used, so a damaged one is only a miss.
struct FrameCache {
  std::string directory{};  ///< empty if there is no cache
  bool read_only = false;
  std::uint32_t mode = 0666;  ///< of new entries
};

bool can_recompress(const Container& container, const DeviceImage& image);

/// An image that would be no smaller stays as it is. This waits for the workers, so it must not run on one.
Rewritten recompress(const Rewritten& file, int level, const FrameCache& cache, Workers& workers, Findings& findings);

// Moves a section's fat binaries together, and takes the room behind them out of the file.

/// Where that is not safe, the containers stay where they are, and a note says why.
Rewritten compact(const Rewritten& file, Findings& findings);

// cuBLASLt keeps the kernels of its newest GPUs in a section of their own, `.cask_resource`.

/// Empties that section's containers and shortens the file, if none of them is wanted. Otherwise, or if not every use
/// of the section is known, the content stays as it is.
Content empty_resources(const Content& content, const ArchList& wanted, Findings& findings);

}  // namespace wheelfix::gpu
