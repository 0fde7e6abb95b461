// Splits Python source into tokens and logical lines. It accepts everything that Python does: any line endings, a
// byte-order mark, form feeds, lines joined by brackets or backslashes, and nested f-strings. It never fails on invalid
// source.
#pragma once

#include <cstdint>
#include <string_view>

namespace wheelfix::python {

struct Token {
  enum class Kind : std::uint8_t { word, string, symbol, end_of_line, end_of_file };

  Kind kind = Kind::end_of_file;
  /// A name, keyword or number; `:=`, or one character of another operator; or the text between a string's quotes.
  std::string_view text{};
  std::string_view prefix{};  ///< a string's prefix, such as "f" or "rb"
  std::size_t start = 0;
  std::size_t end = 0;
  std::size_t depth = 0;  ///< the number of enclosing brackets

  /// Returns true if the token is this word or symbol. A string never matches.
  [[nodiscard]] bool is(std::string_view other) const { return kind != Kind::string && text == other; }
  [[nodiscard]] bool ends_line() const { return kind == Kind::end_of_line || kind == Kind::end_of_file; }
  [[nodiscard]] bool ends_statement() const { return ends_line() || is(";"); }
};

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view source);

  [[nodiscard]] const Token& current() const { return current_; }
  /// Returns the indentation of the current logical line, in columns.
  [[nodiscard]] std::size_t indent() const { return indent_; }
  /// Returns the current token and advances. Comments and blank lines produce no tokens.
  Token take();
  /// Consumes the current token if it is this word or symbol, and returns whether it did.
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
