// The dynamic string table. It only ever grows: linkers let strings share their tails, so none may be overwritten.
#pragma once

#include <string>

#include "wheelfix/io/bytes.hpp"

namespace wheelfix::elf {

class StringTable {
 public:
  explicit StringTable(Bytes bytes) : bytes_(std::move(bytes)), original_size_(bytes_.size()) {}

  [[nodiscard]] std::string at(std::uint64_t offset) const { return std::string(string_at(bytes_, offset)); }
  [[nodiscard]] ByteView bytes() const { return bytes_; }
  [[nodiscard]] ByteView added() const { return ByteView(bytes_).subspan(original_size_); }

  /// The offset of `text`, which is appended if it is not there.
  std::uint64_t intern(const std::string& text) {
    const std::string_view terminated(text.c_str(), text.size() + 1);
    const std::size_t found = as_text(bytes_).find(terminated);
    if (found != std::string_view::npos) return found;
    append(bytes_, as_bytes(terminated));
    return bytes_.size() - terminated.size();
  }

 private:
  Bytes bytes_;
  std::size_t original_size_;
};

}  // namespace wheelfix::elf
