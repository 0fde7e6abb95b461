// The Pythons that a wheel can be installed for, by its tags and its Requires-Python.
#pragma once

#include "wheelfix/wheel/package.hpp"

namespace wheelfix::wheel {

/// A wheel that admits this release of Python 3 has no upper bound.
constexpr unsigned kFarthestPython = 30;

struct Python {
  unsigned minor = 0;  ///< 12 for 3.12
  bool is_free_threaded = false;
  std::string foreign_abi{};  ///< of another implementation than CPython: "pypy310_pp73"

  /// "cp312", "cp313t".
  [[nodiscard]] std::string abi() const;
  auto operator<=>(const Python&) const = default;
};

bool is_installable_for(const Package& package, const Python& python);
/// The oldest first. Another implementation is among them only if the tags name it.
std::vector<Python> pythons_of(const Package& package);
/// Runs of releases, such as "3.9", "3.11 to 3.12" and "3.13t and later".
Strings describe(std::vector<Python> pythons);

}  // namespace wheelfix::wheel
