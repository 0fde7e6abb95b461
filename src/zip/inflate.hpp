// Inflating with zlib-ng, one deflate block at a time, from the start of a stream or from any block boundary.
#pragma once

#include <memory>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::zip {

/// How far back a deflate match can reach.
constexpr std::uint64_t kWindow = 32768;

std::uint32_t crc32(std::uint32_t crc, ByteView bytes);
/// The CRC of two stretches together. As XOR undoes itself, the CRCs of A and of AB likewise give that of B.
std::uint32_t crc32_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size);

class Inflater {
 public:
  /// Inflates the stream that `source` holds in `range`, starting at `bit` with `window` as the output before it.
  Inflater(Reader& source, Range range, std::uint64_t bit = 0, ByteView window = {});
  ~Inflater();

  /// Inflates until `into` is full or a block ends, and returns the number of bytes that it got.
  std::size_t step(Buffer into);
  /// Fills `into`, or throws.
  void read(Buffer into);

  [[nodiscard]] bool finished() const { return finished_; }
  /// Whether the last step stopped at the end of a block, and whether that block is the stream's last.
  [[nodiscard]] bool at_block_end() const;
  [[nodiscard]] bool in_last_block() const;
  /// How many bits of the stream are used up.
  [[nodiscard]] std::uint64_t bit() const;
  [[nodiscard]] Bytes window() const;

 private:
  struct Stream;
  std::unique_ptr<Stream> stream_;
  Reader& source_;
  Range range_;
  std::uint64_t fetched_;
  Bytes input_;
  bool finished_ = false;
};

}  // namespace wheelfix::zip
