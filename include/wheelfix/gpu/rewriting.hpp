// Shrinks device code in up to three steps: `prune`, `recompress` and `compact`. The first two leave each container at
// its offset, followed by zeros, and the last removes the zeros. Each step computes the new layout of the code, so that
// the file, which may be slow to read, is verified only once.
#pragma once

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/finding.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix::gpu {

/// An ELF file, and the containers that it is expected to have in the standard device code sections.
struct Rewritten {
  Content content;
  DeviceCode code;
};

/// Prepares a file for rewriting. `code` must have been read from `content`. Containers that host code refers to
/// directly are marked, and no step changes them.
Rewritten start_rewriting(const Content& content, DeviceCode code);
/// Parses the content again, and throws unless it has exactly the expected containers and images.
void require_reads_back(const Rewritten& file);

/// An image in a fatbin, and its replacement bytes, if any.
struct ReplacedImage {
  DeviceImage image;
  std::optional<Content> bytes{};
};
/// Rewrites a fatbin to contain only these images, which must fit in its current size. Returns the updated container.
Container rewrite_fatbin(const Container& container, const std::vector<ReplacedImage>& images, Patches& patches);

Bytes little_endian(std::uint64_t value);

// Pruning removes device code from a linked library without rebuilding it.

/// Returns, for each image, whether the runtime could select it on one of these GPUs, or on a later GPU if PTX is
/// requested.
std::vector<bool> images_to_keep(const Container& container, const ArchList& wanted);

/// Keeps only the images that the runtime would select on these GPUs, which may leave a container empty. Throws if one
/// of the GPUs would lose support.
Rewritten prune(const Rewritten& file, const ArchList& wanted);

// Recompression converts uncompressed and LZ4 CUDA images to zstd, as nvcc's `--compress-mode=size` would produce.

constexpr int kDefaultZstdLevel = 19;

/// A cache of zstd frames for later runs: DIRECTORY/v1/SHA256-RECIPE.zst holds the compressed code with that hash. A
/// frame is decompressed and compared before use, so a corrupt entry is only a cache miss.
struct FrameCache {
  std::string directory{};  ///< empty if there is no cache
  bool read_only = false;
  std::uint32_t mode = 0666;  ///< permissions of new entries
};

bool can_recompress(const Container& container, const DeviceImage& image);

/// Recompresses each image that zstd makes smaller. This waits for the workers, so it must not run on a worker thread.
Rewritten recompress(const Rewritten& file, int level, const FrameCache& cache, Workers& workers, Findings& findings);

/// Moves each section's fatbins together, and removes the freed space from the file. Where that is unsafe, the fatbins
/// stay in place and a warning gives the reason.
Rewritten compact(const Rewritten& file, Findings& findings);

/// Empties the fatbins in `.cask_resource`, where cuBLASLt keeps the kernels for its newest GPUs, and shrinks the file.
/// Returns the content unchanged if any of them is wanted, or if the section may have unknown references.
Content empty_resources(const Content& content, const ArchList& wanted, Findings& findings);

}  // namespace wheelfix::gpu
