// Changes a few bytes of a large member without recompressing the rest. A deflate block depends only on the 32 KiB
// before it. So the blocks before a change, and those that start at least 32 KiB after it, are reused bit for bit, even
// if their bytes have moved within the file.
#pragma once

#include <optional>
#include <vector>

#include "wheelfix/io/content.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::zip {

/// A range of the new content, and the original blocks that can be reused for it, if any.
struct SpliceRange {
  struct Blocks {
    Range bits;
    std::uint32_t crc;
  };
  Range range;
  std::optional<Blocks> kept{};
};

/// Splits `content`, a patched form of `original`, into ranges to reuse and ranges to deflate.
std::vector<SpliceRange> plan_splice(const Member& original, const Content& content);

/// Reused blocks, padded to whole bytes: a range of the archive, with the padding to write before and after it.
struct ReusedBlocks {
  Bytes before;
  Range bytes;
  Bytes after;
};
ReusedBlocks cut_out(const Member& original, Range bits);

/// Inflates the spliced `stream` from a checkpoint before `first_seam`, where it first differs from the original, to
/// its end. Returns the SHA-256 of the whole content. Throws unless the content has the expected `size` and `crc`.
Bytes verify_splice(const Member& original, std::uint64_t first_seam, Reader& stream, std::uint64_t size,
                    std::uint32_t crc, Workers* workers = nullptr);

}  // namespace wheelfix::zip
