#include "wheelfix/python/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "wheelfix/io/text.hpp"

namespace wheelfix::python {
namespace {

bool is_word_letter(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return (code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z') || (code >= '0' && code <= '9') || code == '_' ||
         code >= 0x80;
}

bool is_quote(char letter) { return letter == '"' || letter == '\''; }

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

bool is_string_prefix(std::string_view word) {
  return word.size() <= 2 && word.find_first_not_of("rRbBuUfFtT") == std::string_view::npos;
}

std::size_t past_line_end(std::string_view source, std::size_t at) {
  return std::min(at + (source.substr(at, 2) == "\r\n" ? 2 : 1), source.size());
}

/// Finds where string literals end. Since Python 3.12, the fields of an f-string may hold strings in any quotes.
class StringReader {
 public:
  explicit StringReader(std::string_view source) : source_(source) {}

  /// Reads the string whose opening quote is at `at`, and moves `at` past it.
  std::string_view read(std::size_t& at, std::string_view prefix) {
    constexpr unsigned kMaxNesting = 150;  // CPython's own limit
    const bool has_fields = prefix.find_first_of("fFtT") != std::string_view::npos && nesting_ < kMaxNesting;
    const std::string_view three = source_.substr(at, 3);
    const std::string_view quote = source_.substr(at, three == R"(""")" || three == "'''" ? 3 : 1);
    const std::size_t start = at += quote.size();
    while (at < source_.size()) {
      const char letter = source_[at];
      if (letter == quote[0] && source_.substr(at).starts_with(quote)) {
        at += quote.size();
        return source_.substr(start, at - quote.size() - start);
      }
      if (is_line_end(letter) && quote.size() == 1) break;
      if (letter == '\\' && source_.substr(at + 1, 1) != "{") {
        at = past_line_end(source_, at + 1);  // skips the escaped character, or both characters of a CRLF
      } else if (letter == '{' && has_fields) {
        at = source_.substr(at, 2) == "{{" ? at + 2 : past_expression(at + 1);
      } else {
        ++at;
      }
    }
    return source_.substr(start, at - start);
  }

 private:
  /// Returns the end of the expression in an f-string field. A format specifier after it is read as ordinary text.
  std::size_t past_expression(std::size_t at) {
    ++nesting_;
    std::size_t word_start = at;
    for (int depth = 0; at < source_.size() && (depth > 0 || (source_[at] != '}' && source_[at] != ':'));) {
      const char letter = source_[at];
      if (is_quote(letter)) {
        const std::string_view word = source_.substr(word_start, at - word_start);
        read(at, is_string_prefix(word) ? word : "");
      } else {
        if (letter == '(' || letter == '[' || letter == '{') ++depth;
        if (letter == ')' || letter == ']' || letter == '}') --depth;
        ++at;
      }
      if (!is_word_letter(letter)) word_start = at;
    }
    --nesting_;
    return at;
  }

  std::string_view source_;
  unsigned nesting_ = 0;
};

}  // namespace

Tokenizer::Tokenizer(std::string_view source) : source_(source), at_(source.starts_with("\xEF\xBB\xBF") ? 3 : 0) {
  current_ = read();
}

Token Tokenizer::take() { return std::exchange(current_, read()); }

bool Tokenizer::take(std::string_view text) {
  const bool is_next = current_.is(text);
  if (is_next) take();
  return is_next;
}

void Tokenizer::skip_blank_lines() {
  constexpr std::size_t kTab = 8;
  for (indent_ = 0; at_ < source_.size(); ++at_) {
    const char letter = source_[at_];
    if (letter == '#') at_ = std::min(source_.find_first_of("\r\n", at_), source_.size() - 1);
    if (letter == '#' || letter == '\f' || is_line_end(letter)) {
      indent_ = 0;
    } else if (letter == ' ') {
      ++indent_;
    } else if (letter == '\t') {
      indent_ += kTab - (indent_ % kTab);
    } else {
      return;
    }
  }
}

void Tokenizer::skip_space() {
  while (at_ < source_.size()) {
    const char letter = source_[at_];
    if (letter == ' ' || letter == '\t' || letter == '\f' || (is_line_end(letter) && depth_ != 0)) {
      ++at_;
    } else if (letter == '#') {
      at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
    } else if (letter == '\\' && at_ + 1 < source_.size() && is_line_end(source_[at_ + 1])) {
      at_ = past_line_end(source_, at_ + 1);
    } else {
      return;
    }
  }
}

Token Tokenizer::read() {
  if (std::exchange(at_line_start_, false)) skip_blank_lines();
  skip_space();
  Token token{.start = at_, .end = at_, .depth = depth_};
  if (at_ == source_.size()) return token;

  while (at_ < source_.size() && is_word_letter(source_[at_])) ++at_;
  const std::string_view word = source_.substr(token.start, at_ - token.start);
  if (at_ < source_.size() && is_quote(source_[at_]) && is_string_prefix(word)) {
    token.kind = Token::Kind::string;
    token.prefix = word;
    token.text = StringReader(source_).read(at_, word);
  } else if (!word.empty()) {
    token.kind = Token::Kind::word;
    token.text = word;
  } else if (is_line_end(source_[at_])) {
    token.kind = Token::Kind::end_of_line;
    at_ = past_line_end(source_, at_);
    at_line_start_ = true;
  } else {
    const char letter = source_[at_];
    token.kind = Token::Kind::symbol;
    token.text = source_.substr(at_, source_.substr(at_, 2) == ":=" ? 2 : 1);
    at_ += token.text.size();
    if (letter == '(' || letter == '[' || letter == '{') ++depth_;
    if ((letter == ')' || letter == ']' || letter == '}') && depth_ != 0) token.depth = --depth_;
  }
  token.end = at_;
  return token;
}

}  // namespace wheelfix::python
