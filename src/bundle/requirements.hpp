// Adds and narrows the `Requires-Dist` lines for the wheels that provide linked libraries.
#pragma once

#include "bundle/closure.hpp"
#include "bundle/external_wheels.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::bundle {

/// A requirement that applies only with one of the wheel's extras.
struct OptionalRequirement {
  wheel::Requirement requirement;
  std::string extra;
};

/// Returns the optional requirements, except those of development extras such as `test`, which users never install.
std::vector<OptionalRequirement> optional_requirements(const wheel::Package& package, const std::string& arch);

/// Implements `--pin`: narrows each requirement to the minor version that the wheel was built against. Throws if a
/// distribution is not available, or if the wheel's requirement excludes the available version.
plan::Revision pin_requirements(const tree::Tree& wheel, const Strings& names, const ExternalWheels& external_wheels);

/// Adds requirements on the distributions of the linked libraries, unless the wheel already has them. A distribution
/// that an extra installs stays under that extra, as does one that only the extra's users need. Throws if an existing
/// requirement excludes the versions that have the libraries.
plan::Revision require_linked(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external_wheels,
                              const resolve::ExternalLibraries& external, const Options& options);

}  // namespace wheelfix::bundle
