// A Requires-Dist value, understood as far as it takes to tell which wheels will be installed.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

struct Requirement {
  std::string name;  ///< normalised
  Strings extras{};
  std::string versions{};
  std::string marker{};

  static std::optional<Requirement> parse(std::string_view text);
  /// Whether a plain `pip install` on Linux for `machine` may install it. What depends on the Python version counts.
  [[nodiscard]] bool applies(const std::string& machine) const;
};

/// Whether a version specifier allows any release whose first number is `major`.
bool admits_major(std::string_view versions, std::uint64_t major);
/// From `version`'s minor release up to the next that may change a soname: the next major one, or the next minor.
std::string compatible_range(std::string_view version, bool minor_breaks);

}  // namespace wheelfix::wheel
