#include "wheelfix/python/writing.hpp"

#include <fmt/format.h>
#include <optional>

#include "wheelfix/io/text.hpp"
#include "wheelfix/python/tokenizer.hpp"

namespace wheelfix::python {
namespace {

/// Consumes the next statement and its line ending or semicolon, if it is a docstring or a `__future__` import. Returns
/// the offset of its end.
std::optional<std::size_t> take_preamble_statement(Tokenizer& tokens, bool is_first) {
  if (tokens.take("from")) {
    if (!tokens.take("__future__")) return std::nullopt;
  } else {
    while (tokens.current().is("(")) tokens.take();
    const Token& first = tokens.current();
    if (!is_first || first.kind != Token::Kind::string || first.prefix.find_first_not_of("rRuU") != std::string::npos)
      return std::nullopt;
  }
  while (!tokens.current().ends_statement()) tokens.take();
  const Token last = tokens.take();
  return last.is(";") && tokens.current().ends_line() ? tokens.take().end : last.end;
}

}  // namespace

std::string string_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool plain = letter != '"' && letter != '\\' && static_cast<unsigned char>(letter) >= 0x20;
    quoted += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned>(letter));
  }
  return quoted + "\"";
}

std::size_t after_preamble(std::string_view source) {
  Tokenizer tokens(source);
  std::optional<std::size_t> end;
  while (true) {
    const Token next = tokens.current();
    if (next.kind == Token::Kind::end_of_file) return source.size();
    const std::optional<std::size_t> further = take_preamble_statement(tokens, !end);
    // After a semicolon, insert on the same line. Otherwise, insert after any comments.
    if (!further) return end && source[*end - 1] == ';' ? *end : next.start;
    end = further;
  }
}

std::string with_first_statement(std::string source, const std::string& statement) {
  const std::size_t at = after_preamble(source);
  const char before = at == 0 ? '\n' : source[at - 1];
  if (before == ';') return source.insert(at, statement + ";");
  const bool unfinished = at == source.size() && before != '\n' && before != '\r';
  return source.insert(at, (unfinished ? "\n" : "") + statement + "\n");
}

}  // namespace wheelfix::python
