// Findings of the gate, as the commands that do not judge pass them on.
#pragma once

#include "wheelfix/io/finding.hpp"

namespace wheelfix::check {

/// A message with its C++ names as in source code.
std::string for_people(const std::string& message);

/// One cause is told once, and none as more than a warning. Notes are left out.
Findings as_warnings(const Findings& findings);

}  // namespace wheelfix::check
