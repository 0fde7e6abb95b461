// METADATA and WHEEL: `Key: value` lines, then perhaps a blank line and a description. What is not edited keeps its
// bytes.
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
  /// The first value, or "".
  [[nodiscard]] std::string get(std::string_view key) const;
  /// The first line of a field that may hold a long text.
  [[nodiscard]] std::string first_line(std::string_view key) const;
  [[nodiscard]] std::string text() const;
  /// Of each field in turn, as it is written. A line without a colon is all key.
  [[nodiscard]] Strings keys() const;
  [[nodiscard]] bool has_byte_order_mark() const { return !byte_order_mark_.empty(); }

  /// Goes after the last field with this key, or else after all.
  void add(std::string_view key, std::string_view value);
  /// Returns how many it removed.
  std::size_t remove(std::string_view key, const std::function<bool(const std::string&)>& unwanted);
  void set(std::string_view key, const Strings& values);

 private:
  Strings fields_;  ///< each with its continuation lines and line ends
  std::string byte_order_mark_;
  std::string body_;
  std::string line_end_ = "\n";
};

}  // namespace wheelfix::wheel
