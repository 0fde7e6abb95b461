// A cursor over a string, used by the parsers of versions and requirements.
#pragma once

#include <algorithm>
#include <string_view>

namespace wheelfix::wheel {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  /// Consumes `word` if it comes next, and returns whether it did.
  bool take(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  /// Consumes and returns the first of `words` that matches. Returns "" if none does.
  std::string_view take_any(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      if (take(word)) return word;
    }
    return {};
  }

  std::string_view take_while(std::string_view letters) { return take_front(rest_.find_first_not_of(letters)); }
  std::string_view take_until(std::string_view letters) { return take_front(rest_.find_first_of(letters)); }
  void skip_space() { take_while(" \t"); }

 private:
  std::string_view take_front(std::size_t size) {
    const std::string_view front = rest_.substr(0, size);
    rest_.remove_prefix(front.size());
    return front;
  }

  std::string_view rest_;
};

}  // namespace wheelfix::wheel
