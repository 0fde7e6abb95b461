// The names of distributions and of wheel files.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

/// Lower case, with each run of `-`, `_` and `.` as one `-`.
std::string normalise(std::string_view name);
/// Whether two spellings mean one version, as `1.0-RC1` and `1.0rc1` do.
bool same_version(std::string_view a, std::string_view b);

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
