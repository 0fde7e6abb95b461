// Python source as tokens and logical lines. It takes whatever Python does: any line ends, a byte-order mark, form
// feeds, lines joined by brackets or backslashes, and f-strings that nest. On anything else it just goes on.
#pragma once

#include <cstdint>
#include <string_view>

namespace wheelfix::python {

struct Token {
  enum class Kind : std::uint8_t { word, string, symbol, end_of_line, end_of_file };

  Kind kind = Kind::end_of_file;
  /// A name, a keyword or a number; one character of an operator; or what stands between a string's quotes.
  std::string_view text{};
  std::string_view prefix{};  ///< of a string: "f", "rb"
  std::size_t start = 0;
  std::size_t end = 0;
  std::size_t depth = 0;  ///< of the brackets round it

  /// Whether it is this word or symbol.
  [[nodiscard]] bool is(std::string_view other) const { return kind != Kind::string && text == other; }
  [[nodiscard]] bool ends_line() const { return kind == Kind::end_of_line || kind == Kind::end_of_file; }
  [[nodiscard]] bool ends_statement() const { return ends_line() || is(";"); }
};

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view source);

  [[nodiscard]] const Token& current() const { return current_; }
  /// Of the logical line that the current token is in, in columns.
  [[nodiscard]] std::size_t indent() const { return indent_; }
  /// Returns the current token, and goes on to the next. Comments and blank lines give none.
  Token take();
  /// Takes the current token if it is this word or symbol.
  bool take(std::string_view text);

 private:
  void skip_blank_lines();
  void skip_space();
  Token read();

  std::string_view source_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
  std::size_t indent_ = 0;
  bool at_line_start_ = true;
  Token current_;
};

}  // namespace wheelfix::python
