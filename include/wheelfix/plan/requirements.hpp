// `--add-requires` and `--remove-requires`.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

Revision edit_requirements(const tree::Tree& wheel, const Edits& step);

/// Declares the extras that it belongs to as well. Throws unless installers would accept it.
void add_requirement(wheel::Headers& metadata, const std::string& text, Findings& findings);

}  // namespace wheelfix::plan
