// The `Requires-Dist` lines that bring the linked libraries.
#pragma once

#include "bundle/closure.hpp"
#include "bundle/external_wheels.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::bundle {

// What a wheel requires only with one of its extras.

struct OptionalRequirement {
  wheel::Requirement requirement;
  std::string extra;
};

/// Without the extras for tests and documentation, which users never install.
std::vector<OptionalRequirement> optional_requirements(const wheel::Package& package, const std::string& arch);

// `--pin`: a requirement that admits only the minor release which the wheel was built against.

/// Refuses if a distribution is not at hand, or if the wheel's requirement rules out the version that is.
plan::Revision pin_requirements(const tree::Tree& wheel, const Strings& names, const ExternalWheels& external_wheels);

/// Requires the distributions of the linked libraries, unless the wheel does already. What an extra brings stays with
/// that extra, and so does what only its users need. Refuses if a requirement of the wheel's rules the libraries out.
plan::Revision require_linked(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external_wheels,
                              const resolve::ExternalLibraries& external, const Options& options);

}  // namespace wheelfix::bundle
