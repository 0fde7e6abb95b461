// Deflates data in independent chunks, so that the output is the same for any number of threads. Also generates the
// empty blocks that join pieces of different streams at any bit offset.
#pragma once

#include <string>
#include <vector>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::zip {

constexpr std::uint64_t kChunk = kMiB;
constexpr int kDefaultLevel = 6;

/// Libraries of this size take seconds to compress, and make up most of any wheel that contains them.
constexpr std::uint64_t kLargeLibrary = 32 * kMiB;

/// The settings that determine the compressed bytes.
struct Recipe {
  int level = kDefaultLevel;
  /// If set, incompressible runs are stored, and every other run gets a lower level that is chosen by sampling.
  bool is_quick = false;

  /// Returns the recipe for a library that is read from disk rather than from an archive.
  static Recipe for_library(int level, std::uint64_t size) {
    return {level, level == kDefaultLevel && size >= kLargeLibrary};
  }
  /// Returns the name that identifies the recipe in cache keys.
  [[nodiscard]] std::string name() const;
};

/// Compresses `data` into a piece of a deflate stream that starts and ends on a byte boundary. The piece ends the
/// stream only if `last` is set. It is verified by inflating it and comparing the result with `data`.
Bytes deflate_chunk(ByteView data, Recipe recipe, bool last);

struct StoredBlock {
  Bytes header;
  Range data;
};
/// Like `deflate_chunk`, but returns stored (uncompressed) blocks that cover the range `data`.
std::vector<StoredBlock> stored_blocks(Range data, bool last);

/// Returns the range of a stream's last block, in bits. Throws unless the stream inflates to `data`.
Range last_block(ByteView stream, ByteView data);

/// Returns the bytes that pad a stream to a byte boundary, when its last block ended `phase` bits into `byte`. They
/// replace `byte`.
Bytes leave_stream(std::uint8_t byte, unsigned phase);
/// Returns the bytes that connect a byte boundary to a block that starts `phase` bits into `byte`. They replace `byte`,
/// and end with its remaining bits.
Bytes enter_stream(std::uint8_t byte, unsigned phase);

}  // namespace wheelfix::zip
