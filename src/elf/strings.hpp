// The dynamic string table. Linkers merge string suffixes, so existing strings cannot be changed in place. A new string
// is appended, unless `edit.cpp` has found bytes that nothing uses.
#pragma once

#include <algorithm>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

class StringTable {
 public:
  explicit StringTable(Bytes bytes) : bytes_(std::move(bytes)), original_size_(bytes_.size()) {}
  /// Reads a file's table, with spare capacity so that appending does not copy a large one.
  StringTable(Reader& reader, Range range) : original_size_(range.size) {
    limits::kElfTable.enforce(range.size);
    bytes_.reserve(range.size + (64 * kKiB));
    bytes_.resize(range.size);
    reader.read(range.offset, bytes_);
  }

  [[nodiscard]] std::string at(std::uint64_t offset) const { return std::string(string_at(bytes_, offset)); }
  [[nodiscard]] ByteView bytes() const { return bytes_; }
  [[nodiscard]] ByteView added() const { return ByteView(bytes_).subspan(original_size_); }

  /// Clears a range, and puts `text` at its start.
  void overwrite(Range range, std::string_view text) {
    const Buffer place = Buffer(bytes_).subspan(range.offset, range.size);
    std::ranges::fill(place, 0);
    std::ranges::copy(text, place.begin());
  }

  /// Appends `text` and returns its offset. Does not search for an existing copy, which would be slow for thousands of
  /// strings.
  std::uint64_t add(const std::string& text) {
    append(bytes_, as_bytes(text + '\0'));
    return bytes_.size() - text.size() - 1;
  }

  /// Returns the offset of `text`, appending it if it is not already in the table.
  std::uint64_t intern(const std::string& text) {
    const std::string_view terminated(text.c_str(), text.size() + 1);
    const std::size_t found = as_text(bytes_).find(terminated);
    return found == std::string_view::npos ? add(text) : found;
  }

 private:
  Bytes bytes_;
  std::size_t original_size_;
};

}  // namespace wheelfix::elf
