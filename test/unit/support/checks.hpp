// What every unit test starts from.
#pragma once

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#define DOCTEST_CONFIG_VOID_CAST_EXPRESSIONS
#include <doctest/doctest.h>
#include <ostream>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/text.hpp"

/// The expression must throw an Error whose message contains `keyword`: a name, a number or a standard term.
#define CHECK_REFUSED(expression, keyword) CHECK_THROWS_WITH_AS(expression, doctest::Contains(keyword), wheelfix::Error)

template <>
struct doctest::StringMaker<wheelfix::Strings> {
  static String convert(const wheelfix::Strings& items) { return wheelfix::format_list(items, items.size()).c_str(); }
};

namespace wheelfix::test {

inline std::string repeated(std::string_view text, std::size_t count) {
  std::string result;
  while (count-- != 0) result += text;
  return result;
}

/// Each value as `width` little-endian bytes.
inline std::string packed(unsigned width, std::initializer_list<std::uint64_t> values) {
  std::string bytes;
  for (const std::uint64_t value : values) {
    for (unsigned i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
  }
  return bytes;
}

}  // namespace wheelfix::test
