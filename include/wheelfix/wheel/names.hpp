// The names of distributions and of wheel files.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

/// Lower case, with each run of `-`, `_` and `.` as one `-`.
std::string normalise(std::string_view name);
/// Whether a distribution or an extra may be called so.
bool is_valid_name(std::string_view name);

/// name-version[-build]-python-abi-platform[-variant].whl, where each tag may be a set joined by dots.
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
  /// Every python-abi-platform triple, sorted.
  [[nodiscard]] Strings tags() const;
};

}  // namespace wheelfix::wheel
