// What a set of distributions asks for, with the extras that they ask of each other.
#pragma once

#include <functional>

#include "wheelfix/wheel/marker.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::wheel {

struct Demand {
  const Package* by;
  Requirement requirement;

  /// "torch 2.11.0 requires `sympy>=1.13`".
  [[nodiscard]] std::string text() const;
};

/// The distribution of a normalised name, or null if it is not at hand. It must outlive the demands.
using FindPackage = std::function<const Package*(const std::string&)>;

/// The requirements of the `roots`, and of all that they lead to, whose markers are certain to hold on this machine.
std::vector<Demand> demands_of(const std::vector<const Package*>& roots, const FindPackage& find,
                               const MarkerEnvironment& machine);

}  // namespace wheelfix::wheel
