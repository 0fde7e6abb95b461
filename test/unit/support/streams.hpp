// Deflate streams for tests: made and verified by plain zlib, which the program does not use, and spliced by the
// program.
#pragma once

#include <cstdint>

#include "wheelfix/zip/member.hpp"

namespace wheelfix::test {

/// A file with no name, which other libraries can open by its path anyway.
OpenFilePtr memory_file(ByteView bytes);
Bytes bytes_of(const Content& content);
Bytes noise(std::size_t size, unsigned seed);

enum class Blocks : std::uint8_t { stored, fixed, dynamic };

/// Ends a block after every `block_size` bytes, at whichever bit that falls.
Bytes zlib_deflate(ByteView data, Blocks blocks = Blocks::dynamic, std::size_t block_size = 20'000);
std::uint32_t zlib_crc(ByteView data);

struct Inflated {
  Bytes data;
  bool complete = false;  ///< the stream ended properly
  std::size_t used = 0;   ///< how many bytes of it that took
};
Inflated zlib_inflate(ByteView stream, std::size_t most);

/// Scans `stream` as a member that is listed as containing `data`.
zip::MemberPtr scan_stream(ByteView stream, ByteView data, std::uint64_t spacing);

struct Written {
  Bytes stream;
  std::uint32_t crc = 0;
  Bytes sha256;
  std::uint64_t reused = 0;  ///< bytes of the stream that came from the original
};
/// What the archive's writer would be given for `content`, a patched form of a member.
Written write_member(const Content& content);
/// Whether zlib finds `expected` in the stream and nothing after it, and the CRC and the hash are those of `expected`.
bool holds_exactly(const Written& written, const Bytes& expected);

}  // namespace wheelfix::test
