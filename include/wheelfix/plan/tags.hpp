// The edits of a wheel's tags: `--python-tag`, `--abi-tag` and `--platform-tag`.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Parses the value of one of the three flags into its member of `edits`. Throws a usage error if a tag is invalid.
void parse_tags(Strings TagEdits::* kind, const std::string& text, TagEdits& edits);

/// Returns a wheel's file name with the tags that the steps set, other than automatic ones.
std::string file_name_with_tags(const std::string& name, const EditSteps& steps);
/// Returns true if the new tags may let the wheel be installed somewhere that its current tags do not.
bool widens_tags(const wheel::Package& package, const EditSteps& steps);

/// Sets a step's Python and ABI tags.
Revision set_python_tags(const tree::Tree& wheel, const Edits& step);
/// Sets the platform tags, which depend on all the other edits. Then checks every tag that the steps set against the
/// files, and throws if one is false.
Plan with_checked_tags(const Plan& plan, const EditSteps& steps, const Context& context);

}  // namespace wheelfix::plan
