#include "wheelfix/elf/names.hpp"

#include <cxxabi.h>

#include <memory>

#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

std::string demangled(const std::string& symbol) {
  // Each back-reference (`S0_`, `T_`) may double the length of the result, so their number is limited.
  constexpr std::ptrdiff_t kMaxUnderscores = 32;
  constexpr std::size_t kLongestInput = 600;
  constexpr std::size_t kLongestOutput = 120;
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestInput || std::ranges::count(symbol, '_') > kMaxUnderscores)
    return symbol;
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                     std::free);
  if (!plain) return symbol;
  const std::string text =
      replace_all(plain.get(), "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
                  "std::__cxx11::string");
  return text.size() > kLongestOutput ? text.substr(0, kLongestOutput) + "..." : text;
}

std::string owner_of(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  // The first name is preceded by letters that encode vtables, type information, guard variables, nesting and
  // qualifiers.
  const std::size_t start = symbol.find_first_not_of("TVISGHWCNKROZPL", 2);
  const std::size_t name = symbol.find_first_not_of("0123456789", start);
  if (name == std::string_view::npos || name == start || !has(symbol.substr(2, start - 2), "N"))
    return std::string(symbol);
  return std::string(symbol.substr(name, parse_number(symbol.substr(start, name - start)).value_or(0))) + "::";
}

bool has_prefix(const std::string& symbol, const Strings& prefixes) {
  const std::string owner = owner_of(symbol);
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return owner.starts_with(prefix); });
}

}  // namespace wheelfix::elf
