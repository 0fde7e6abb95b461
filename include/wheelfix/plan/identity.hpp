// The edits of a wheel's name and version: `--set-name`, `--set-version` and `--local-version`.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

// Each of these throws a usage error if the text is invalid. A version and a label are returned in their normal form.
std::string parse_distribution_name(const std::string& text);
std::string parse_distribution_version(const std::string& text);
std::string parse_local_label(const std::string& text);

/// Returns a wheel's file name with the name and version that the steps set. Any other name is returned unchanged.
std::string file_name_with_identity(const std::string& name, const EditSteps& steps);

/// Returns a plan that sets the name. This comes first, because later steps write the name into files and paths.
Plan plan_name(const tree::Tree& input, const EditSteps& steps);
/// Combines `renamed`, from `plan_name`, with the other edits of its result. Checks that the final files work under the
/// new name, and sets the version. That comes last, so that globs match the dist-info directory of the input's version.
Plan finish_identity(const Plan& renamed, const Plan& edited, const EditSteps& steps, const Context& context);

}  // namespace wheelfix::plan
