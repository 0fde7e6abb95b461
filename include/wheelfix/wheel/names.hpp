// The names of distributions and of wheel files.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

/// Converts a name to lower case, and replaces each run of `-`, `_` and `.` with one `-`.
std::string normalise(std::string_view name);
/// Returns true if `name` is valid for a distribution or an extra.
bool is_valid_name(std::string_view name);

/// A wheel's file name: name-version[-build]-python-abi-platform[-variant].whl. Each tag may be a dot-separated set.
struct FileName {
  std::string name;
  std::string version;
  std::string build{};
  Strings pythons{};
  Strings abis{};
  Strings platforms{};
  std::string variant{};

  static std::optional<FileName> parse(std::string_view text);
  [[nodiscard]] std::string spelled() const;
  /// Returns every python-abi-platform triple, sorted.
  [[nodiscard]] Strings tags() const;
};

}  // namespace wheelfix::wheel
