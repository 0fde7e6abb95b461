// Parses and edits METADATA and WHEEL: `Key: value` lines, optionally followed by a blank line and a description.
// Everything that is not edited is preserved byte for byte.
#pragma once

#include <functional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

class Headers {
 public:
  Headers() = default;
  explicit Headers(std::string_view text);

  [[nodiscard]] Strings all(std::string_view key) const;
  /// Returns the key's first value, or "".
  [[nodiscard]] std::string get(std::string_view key) const;
  /// Returns the first line of a field. Unlike `get`, this does not limit the size of the field.
  [[nodiscard]] std::string first_line(std::string_view key) const;
  [[nodiscard]] std::string text() const;
  /// Returns each field's key, in order and as written. A line without a colon is returned whole.
  [[nodiscard]] Strings keys() const;
  [[nodiscard]] bool has_byte_order_mark() const { return !byte_order_mark_.empty(); }

  /// Inserts a field after the last one with the same key, or at the end if there is none.
  void add(std::string_view key, std::string_view value);
  /// Removes the key's fields whose value is `unwanted`, and returns how many were removed.
  std::size_t remove(std::string_view key, const std::function<bool(const std::string&)>& unwanted);
  void set(std::string_view key, const Strings& values);

 private:
  Strings fields_;  ///< the raw text of each field, with its continuation lines and line endings
  std::string byte_order_mark_;
  std::string body_;
  std::string line_end_ = "\n";
};

}  // namespace wheelfix::wheel
