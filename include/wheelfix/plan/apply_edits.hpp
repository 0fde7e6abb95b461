// Applies the user's edits to a tree: a wheel, a directory or a bare file.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

// The edits that take whole files away.

/// `--remove-file`.
Revision remove_files(const tree::Tree& tree, const Edits& step);

struct UnwantedData {
  Strings names;
  gpu::Archs served;  ///< the GPUs that there is data for
};
/// `--keep-arch`, for the kernels that ROCm's libraries among `files` keep in data files.
UnwantedData data_for_other_gpus(const std::vector<tree::FilePtr>& files, const Edits& step,
                                 const gpu::Catalogue& catalogue);

// `--add-requires` and `--remove-requires`.

Revision edit_requirements(const tree::Tree& wheel, const Edits& step);

/// Declares the extras that it belongs to as well. Throws unless installers would accept it.
void add_requirement(wheel::Headers& metadata, const std::string& text, Findings& findings);

// `--local-version`: a label behind the `+` of a wheel's version, so that a variant has a name of its own.

/// In its normal form. Throws if a version cannot have it.
std::string parse_local_label(const std::string& text);
/// The one that the last of these steps sets, or "".
std::string local_label_of(const EditSteps& steps);
/// A file's name with the label, if it is a wheel's.
std::string file_name_with_label(const std::string& name, const std::string& label);

/// Sets it in METADATA, the SBOM and the names of the dist-info and data directories. Other steps know those by name,
/// so this one comes last.
Plan with_local_version(const Plan& plan, const std::string& label);

/// The whole plan of `edit`. Refuses what matches nothing, and what would break a file that loads now.
Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context);

struct AppliedEdits {
  Plan plan;
  std::vector<MatchedNames> met;  ///< of each step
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
