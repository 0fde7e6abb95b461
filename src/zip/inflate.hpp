// Inflating with zlib-ng, one deflate block at a time, from the start of a stream or from any block boundary.
#pragma once

#include <memory>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::zip {

/// The maximum distance of a deflate back-reference.
constexpr std::uint64_t kWindow = 32768;

std::uint32_t crc32(std::uint32_t crc, ByteView bytes);
/// Returns the CRC of two ranges concatenated. Because XOR is its own inverse, passing the CRCs of A and AB returns the
/// CRC of B.
std::uint32_t crc32_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size);

class Inflater {
 public:
  /// Inflates the stream in `range` of `source`, starting at `bit`. `window` is the output that precedes that position.
  Inflater(Reader& source, Range range, std::uint64_t bit = 0, ByteView window = {});
  ~Inflater();

  /// Inflates until `into` is full or a block ends, and returns the number of bytes produced.
  std::size_t step(Buffer into);
  /// Fills `into`, or throws.
  void read(Buffer into);

  [[nodiscard]] bool is_finished() const { return finished_; }
  /// These return whether the last step stopped at the end of a block, and whether that block is the stream's last.
  [[nodiscard]] bool at_block_end() const;
  [[nodiscard]] bool in_last_block() const;
  /// Returns the number of bits of the stream that have been consumed.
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
