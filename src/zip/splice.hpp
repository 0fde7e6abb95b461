// A few changed bytes in a large member need no recompression of the rest. A deflate block depends only on the 32 KiB
// before it, so blocks before a change, and those that start at least that far behind it, are kept bit for bit,
// wherever in the file their bytes have moved.
#pragma once

#include <optional>
#include <vector>

#include "wheelfix/io/content.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::zip {

/// A stretch of the new content, and the old blocks that can serve for it, if there are any.
struct SpliceRange {
  struct Blocks {
    Range bits;
    std::uint32_t crc;
  };
  Range range;
  std::optional<Blocks> kept{};
};

/// Divides `content`, which is `original` with patches, into stretches to keep and stretches to deflate.
std::vector<SpliceRange> plan_splice(const Member& original, const Content& content);

/// Kept blocks as whole bytes: glue, a range of the archive, glue.
struct ReusedBlocks {
  Bytes before;
  Range bytes;
  Bytes after;
};
ReusedBlocks cut_out(const Member& original, Range bits);

/// Inflates the spliced `stream` from before its first seam to its end, and returns the SHA-256 of all that it holds.
/// Throws unless that has the `size` and `crc` of the content that was meant.
Bytes verify_splice(const Member& original, std::uint64_t first_seam, Reader& stream, std::uint64_t size,
                    std::uint32_t crc, Workers* workers = nullptr);

}  // namespace wheelfix::zip
