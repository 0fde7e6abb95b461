// Applies the user's edits to a tree: a wheel, a directory or a single ELF file.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Returns the file name that a wheel has after the edits, unless its platform tag is still to be found.
std::string output_file_name(const std::string& name, const EditSteps& steps);
/// Returns true if the edits can affect how the wheel's libraries load, so that the safety check must read them.
bool needs_elf_info(const wheel::Package& package, const EditSteps& steps);

/// Plans the `edit` command. Throws if an option matches nothing, or if an edit would break a file that loads now.
Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context);

struct AppliedEdits {
  Plan plan;
  std::vector<MatchedNames> matched;  ///< what each step matched
};
/// Applies the edits only. The caller must check that they matched and that they are safe.
AppliedEdits apply_edits(const tree::Tree& input, const EditSteps& steps, const Context& context);

/// Completes a plan of edits: sets the platform tags, runs the safety check, and updates a wheel's licence files.
Plan finish_plan(const Plan& plan, const EditSteps& steps, const Context& context);

/// Throws if `directory` is a subdirectory of a site-packages, unless the step is forced. The safety check cannot see
/// the files outside the directory.
void require_whole_site(const tree::Tree& directory, const Edits& step, const Context& context);
/// Throws if the tree is not for Linux, has no ELF files, or has a corrupt ELF file that `step` selects.
void require_native(const tree::Tree& tree, const Edits& step);

}  // namespace wheelfix::plan
