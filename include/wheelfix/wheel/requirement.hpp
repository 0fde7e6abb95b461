// A Requires-Dist value, as PEP 508 defines it.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::wheel {

// Environment markers, as PEP 508 defines them.

/// What is known of the Linux machine that a marker is judged for.
struct MarkerEnvironment {
  std::string architecture;
  std::string extra{};               ///< the extra that is being installed, if any
  std::optional<unsigned> python{};  ///< 12 for Python 3.12
};

struct MarkerResult {
  bool may_hold = true;   ///< a comparison that cannot be decided, as of Python's version, counts as true
  bool must_hold = true;  ///< and here as false
  Strings extras{};       ///< that it names, normalised
};

/// Nothing if an installer could not parse it, or could not evaluate it.
std::optional<MarkerResult> evaluate_marker(std::string_view marker, const MarkerEnvironment& environment);

struct Requirement {
  std::string name;  ///< normalised
  Strings extras{};
  std::string versions{};
  std::string marker{};
  std::string url{};

  /// Nothing if installers would refuse it.
  static std::optional<Requirement> parse(std::string_view text);
  /// Whether `pip install` on Linux for `machine` may install it. What depends on the Python version counts.
  [[nodiscard]] bool applies(const std::string& architecture, const std::string& extra = "") const;
  /// The extras of its own wheel that it belongs to.
  [[nodiscard]] Strings for_extras() const;
};

/// The normalised name that a requirement starts with, whether or not the rest is sound.
std::string required_name(std::string_view text);

}  // namespace wheelfix::wheel
