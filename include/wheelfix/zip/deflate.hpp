// Deflating in chunks that know nothing of each other, so that any number of threads gives the same bytes, and the
// empty blocks that glue pieces of different streams together at any bit.
#pragma once

#include <string>
#include <vector>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::zip {

constexpr std::uint64_t kChunk = kMiB;
constexpr int kDefaultLevel = 6;

/// Libraries of this size take seconds to compress, and are most of any wheel that has them.
constexpr std::uint64_t kLargeLibrary = 32 * kMiB;

/// All that decides the compressed bytes.
struct Recipe {
  int level = kDefaultLevel;
  /// The feeder stores all noise, and each run of the rest gets a lower level, chosen by a sample.
  bool is_quick = false;

  /// For a library of this machine.
  static Recipe for_library(int level, std::uint64_t size) {
    return {level, level == kDefaultLevel && size >= kLargeLibrary};
  }
  /// For the cache's keys.
  [[nodiscard]] std::string name() const;
};

/// A piece of a deflate stream that starts and ends on a byte. Only a `last` one ends the stream.
/// Each is inflated again and compared before it is returned.
Bytes deflate_chunk(ByteView data, Recipe recipe, bool last);

struct StoredBlock {
  Bytes header;
  Range data;
};
/// The blocks that make such a piece of a range of bytes, without compressing them.
std::vector<StoredBlock> stored_blocks(Range data, bool last);

/// Where a stream's last block starts and ends, in bits. Throws unless the stream inflates to `data`.
Range last_block(ByteView stream, ByteView data);

/// Takes a stream whose last block stopped `phase` bits into `byte`, and brings it to a byte boundary.
Bytes leave_stream(std::uint8_t byte, unsigned phase);
/// From a byte boundary, joins a stream whose next block starts `phase` bits into `byte`. Ends with that byte.
Bytes enter_stream(std::uint8_t byte, unsigned phase);

}  // namespace wheelfix::zip
