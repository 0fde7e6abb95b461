// What a wheel requires only with one of its extras.
#pragma once

#include "wheelfix/wheel/package.hpp"

namespace wheelfix::bundle {

struct OptionalRequirement {
  wheel::Requirement requirement;
  std::string extra;
};

/// Without the extras for tests and documentation, which users never install.
std::vector<OptionalRequirement> optional_requirements(const wheel::Package& package, const std::string& arch);

}  // namespace wheelfix::bundle
