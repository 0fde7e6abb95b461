// Applies the user's edits to a tree: a wheel, a directory or a bare file.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// The whole plan of `edit`. Refuses what matches nothing, and what would break a file that loads now.
Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context);

struct AppliedEdits {
  Plan plan;
  std::vector<Encountered> met;  ///< of each step
};
/// The edits alone. Whether they matched and whether they are safe is for the caller to ask.
AppliedEdits apply_edits(const tree::Tree& input, const EditSteps& steps, const Context& context);

/// How each plan of edits ends: the guard, and then a wheel's licences and its local version.
Plan finished(const Plan& plan, const EditSteps& steps, const Context& context);

/// Refuses a part of a site, whose other files the guard cannot see, unless the step is forced.
void require_whole_site(const tree::Tree& directory, const Edits& step, const Context& context);
/// Throws if the tree is for another system, has no ELF files, or has a damaged one that `step` selects.
void require_native(const tree::Tree& tree, const Edits& step);

}  // namespace wheelfix::plan
