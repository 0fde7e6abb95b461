// A Requires-Dist value, as PEP 508 defines it.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::wheel {

// Environment markers, as PEP 508 defines them.

/// The known properties of the Linux system for which a marker is evaluated.
struct MarkerEnvironment {
  std::string architecture;
  std::string extra{};               ///< the extra that is being installed, if any
  std::optional<unsigned> python{};  ///< 12 for Python 3.12
};

struct MarkerResult {
  bool may_hold = true;   ///< the result if each undecidable comparison (as with an unknown Python) is true
  bool must_hold = true;  ///< the result if each undecidable comparison is false
  Strings extras{};       ///< the extras that the marker names, normalised
};

/// Evaluates a marker. Returns nullopt if an installer could not parse or evaluate it.
std::optional<MarkerResult> evaluate_marker(std::string_view marker, const MarkerEnvironment& environment);

struct Requirement {
  std::string name;  ///< normalised
  Strings extras{};
  std::string versions{};
  std::string marker{};
  std::string url{};

  /// Returns nullopt if installers would reject the requirement.
  static std::optional<Requirement> parse(std::string_view text);
  /// Returns true if `pip install` may install this requirement on Linux for `architecture`. Conditions on the Python
  /// version count as true.
  [[nodiscard]] bool applies(const std::string& architecture, const std::string& extra = "") const;
  /// Formats the requirement for a Requires-Dist line.
  [[nodiscard]] std::string spelled() const;
  /// Returns the extras of the declaring wheel that enable this requirement.
  [[nodiscard]] Strings for_extras() const;
};

/// Returns the normalised name at the start of a requirement, even if the rest is invalid.
std::string required_name(std::string_view text);

}  // namespace wheelfix::wheel
