// Environment markers, as PEP 508 defines them.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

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
std::optional<MarkerResult> evaluate_marker(std::string_view marker, const MarkerEnvironment& machine);

}  // namespace wheelfix::wheel
