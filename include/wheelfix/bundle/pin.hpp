// `--pin`: a requirement that admits only the minor release which the wheel was built against.
#pragma once

#include "wheelfix/bundle/external_wheels.hpp"

namespace wheelfix::bundle {

/// Refuses if a distribution is not at hand, or if the wheel's requirement rules out the version that is.
plan::Revision pin_requirements(const tree::Tree& wheel, const Strings& names, const ExternalWheels& external);

}  // namespace wheelfix::bundle
