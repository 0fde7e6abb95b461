// Applies the user's edits to a tree: a wheel, a directory or a single ELF file.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

// The edits that remove whole files.

/// Applies `--remove-file`.
Revision remove_files(const tree::Tree& tree, const Edits& step);

struct UnwantedData {
  Strings names;
  gpu::Archs supported;  ///< the requested GPUs that have kernel data
};
/// Finds the data files that `--keep-arch` removes. ROCm's libraries keep some of their kernels in such files.
UnwantedData data_for_other_gpus(const std::vector<tree::FilePtr>& files, const Edits& step,
                                 const gpu::Catalogue& catalogue);

// The edits of a wheel's requirements: `--add-requires` and `--remove-requires`.

Revision edit_requirements(const tree::Tree& wheel, const Edits& step);

/// Adds a `Requires-Dist` line, and declares the extras that its marker names. Throws if the requirement is invalid.
void add_requirement(wheel::Headers& metadata, const std::string& text, Findings& findings);

// `--local-version` sets the label after the `+` of a wheel's version, so that each build has a distinct file name.

/// Returns the normalised label. Throws if it is not a valid local version label.
std::string parse_local_label(const std::string& text);
/// Returns the label of the last step that sets one, or "".
std::string local_label_of(const EditSteps& steps);
/// Returns a wheel's file name with the label in its version. Any other name is returned unchanged.
std::string file_name_with_label(const std::string& name, const std::string& label);

/// Sets the label in METADATA, the SBOM and the names of the dist-info and data directories. This must be the last
/// step, because the others look up those directories by name.
Plan with_local_version(const Plan& plan, const std::string& label);

/// Plans the `edit` command. Throws if an option matches nothing, or if an edit would break a file that loads now.
Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context);

struct AppliedEdits {
  Plan plan;
  std::vector<MatchedNames> matched;  ///< what each step matched
};
/// Applies the edits only. The caller must check that they matched and that they are safe.
AppliedEdits apply_edits(const tree::Tree& input, const EditSteps& steps, const Context& context);

/// Completes a plan of edits: runs the safety check, and then updates a wheel's licence files and local version.
Plan finish_plan(const Plan& plan, const EditSteps& steps, const Context& context);

/// Throws if `directory` is a subdirectory of a site-packages, unless the step is forced. The safety check cannot see
/// the files outside the directory.
void require_whole_site(const tree::Tree& directory, const Edits& step, const Context& context);
/// Throws if the tree is not for Linux, has no ELF files, or has a corrupt ELF file that `step` selects.
void require_native(const tree::Tree& tree, const Edits& step);

}  // namespace wheelfix::plan
