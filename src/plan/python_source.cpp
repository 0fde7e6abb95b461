#include "wheelfix/plan/python_source.hpp"

#include <fmt/format.h>

#include "wheelfix/io/text.hpp"

namespace wheelfix::plan {
namespace {

/// A form feed is white space to Python.
constexpr std::string_view kBlank = " \t\f\r\n\\";

std::size_t end_of_string(std::string_view source, std::size_t at) {
  const std::string quote(source.substr(at, 3) == std::string(3, source[at]) ? 3 : 1, source[at]);
  for (at += quote.size(); at < source.size() && !source.substr(at).starts_with(quote);)
    at += source[at] == '\\' ? 2 : 1;
  return at + quote.size();
}

/// Just past the line break or semicolon that ends the statement starting at `at`.
std::size_t end_of_statement(std::string_view source, std::size_t at) {
  for (int depth = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    if (rest[0] == '"' || rest[0] == '\'') {
      at = end_of_string(source, at);
    } else if (rest[0] == '#') {
      at = source.find_first_of("\r\n", at);
    } else if (rest[0] == '\\') {
      at += rest.starts_with("\\\r\n") ? 3 : 2;
    } else {
      at += rest.starts_with("\r\n") ? 2 : 1;
      if (has("([{", rest.substr(0, 1))) ++depth;
      if (has(")]}", rest.substr(0, 1))) --depth;
      if (depth <= 0 && has("\r\n;", rest.substr(0, 1))) return at;
    }
  }
  return source.size();
}

/// Whether a statement is a string, perhaps in brackets that hold comments too.
bool is_string(std::string_view statement) {
  while (!statement.empty()) {
    if (statement[0] == '#') {
      statement.remove_prefix(std::min(statement.find_first_of("\r\n"), statement.size()));
    } else if (statement[0] == '(' || has(kBlank, statement.substr(0, 1))) {
      statement.remove_prefix(1);
    } else {
      return matches_any({"[\"']*", "[rRuU][\"']"}, std::string(statement.substr(0, 2)));
    }
  }
  return false;
}

}  // namespace

std::string python_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool plain = letter != '"' && letter != '\\' && static_cast<unsigned char>(letter) >= 0x20;
    quoted += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned>(letter));
  }
  return quoted + "\"";
}

std::size_t after_preamble(std::string_view source) {
  std::size_t at = source.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  for (bool first = true; at < source.size();) {
    const std::size_t end = end_of_statement(source, at);
    const std::string_view statement = source.substr(at, end - at);
    const Strings parts = words(statement, kBlank);
    const bool blank = parts.empty() || parts[0].starts_with('#');
    const bool future = parts.size() >= 2 && parts[0] == "from" && parts[1] == "__future__";
    if (!blank && !future && !(first && is_string(statement))) break;
    first = first && blank;
    at = end;
  }
  return at;
}

std::string with_first_statement(std::string source, const std::string& statement) {
  const std::size_t at = after_preamble(source);
  const char before = at == 0 ? '\n' : source[at - 1];
  if (before == ';') return source.insert(at, statement + ";");
  const bool unfinished = at == source.size() && before != '\n' && before != '\r';
  return source.insert(at, (unfinished ? "\n" : "") + statement + "\n");
}

}  // namespace wheelfix::plan
