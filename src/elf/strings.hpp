// The dynamic string table. Linkers let strings share their tails, so a new string goes to its end, unless
// `edit.cpp` has found bytes that nothing uses.
#pragma once

#include <algorithm>
#include <string>

#include "wheelfix/io/bytes.hpp"

namespace wheelfix::elf {

class StringTable {
 public:
  explicit StringTable(Bytes bytes) : bytes_(std::move(bytes)), original_size_(bytes_.size()) {}

  [[nodiscard]] std::string at(std::uint64_t offset) const { return std::string(string_at(bytes_, offset)); }
  [[nodiscard]] ByteView bytes() const { return bytes_; }
  [[nodiscard]] ByteView added() const { return ByteView(bytes_).subspan(original_size_); }

  /// Clears a range, and puts `text` at its start.
  void overwrite(Range range, std::string_view text) {
    const Buffer place = Buffer(bytes_).subspan(range.offset, range.size);
    std::ranges::fill(place, 0);
    std::ranges::copy(text, place.begin());
  }

  /// Without a search, which would be slow for thousands.
  std::uint64_t add(const std::string& text) {
    append(bytes_, as_bytes(text + '\0'));
    return bytes_.size() - text.size() - 1;
  }

  /// The offset of `text`, which is appended if it is not there.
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
