// The edits of a wheel's METADATA, other than its name and version.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Parses the value of `--set-metadata`. Throws if it is invalid.
std::pair<std::string, std::string> parse_field_to_set(const std::string& text);
/// Parses the value of `--remove-metadata`. The glob defaults to `*`.
std::pair<std::string, std::string> parse_field_to_remove(const std::string& text);

/// Applies `--remove-metadata`, `--remove-requires`, `--set-metadata` and `--add-requires`, in that order.
Revision edit_metadata(const tree::Tree& wheel, const Edits& step);

/// Adds a `Requires-Dist` line, and declares the extras that its marker names. Throws if the requirement is invalid.
void add_requirement(wheel::Headers& metadata, const std::string& text, Findings& findings);

}  // namespace wheelfix::plan
