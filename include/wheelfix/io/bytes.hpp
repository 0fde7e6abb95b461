// Bytes in memory, and bounds-checked access to the integers in them.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace wheelfix {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;
using Buffer = std::span<std::uint8_t>;

struct Range {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  [[nodiscard]] std::uint64_t end() const { return offset + size; }
  /// Returns true if the range is within the first `total` bytes. Safe against overflow.
  [[nodiscard]] bool fits(std::uint64_t total) const { return offset <= total && size <= total - offset; }
  [[nodiscard]] bool overlaps(Range other) const {
    return size != 0 && other.size != 0 && offset < other.end() && other.offset < end();
  }
  [[nodiscard]] bool holds(Range other) const { return other.offset >= offset && other.end() <= end(); }
  bool operator==(const Range&) const = default;
};

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return alignment < 2 ? value : (value + alignment - 1) / alignment * alignment;
}

ByteView as_bytes(std::string_view text);
std::string_view as_text(ByteView bytes);
void append(Bytes& to, ByteView more);

/// These functions throw if the access is out of bounds.
ByteView slice(ByteView bytes, Range range);
std::uint64_t load(ByteView bytes, std::uint64_t offset, unsigned width, std::endian order = std::endian::little);
void store(Buffer bytes, std::uint64_t offset, unsigned width, std::uint64_t value,
           std::endian order = std::endian::little);
/// Returns the NUL-terminated string at `offset`.
std::string_view string_at(ByteView table, std::uint64_t offset);

}  // namespace wheelfix
