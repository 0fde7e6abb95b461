// Applies one step of edits to ELF files: a wheel's own files, bundled libraries or single files.
#pragma once

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/resolve/system_libraries.hpp"

namespace wheelfix::plan {

// `--shrink-rpath`, for both wheelfix's command line and its patchelf mode.

struct ShrinkOptions {
  std::string allowed_prefixes;
  bool is_inherited;  ///< also count indirect dependencies, which inherit a DT_RPATH
};

/// Returns the RPATH or RUNPATH entries to keep. As in patchelf, empty entries are removed and relative ones are kept.
/// An absolute entry is kept if it has an allowed prefix and is the first that contains some required library.
Strings shrunk_path(const tree::FilePtr& file, const ShrinkOptions& options, const resolve::Installation& installation,
                    const gpu::Catalogue& catalogue, resolve::SystemLibraries& system_libraries);

// The changes that a step makes to one file's dynamic section and program headers, with patchelf's semantics.

/// What to do if an edit does not apply to a file. It is skipped in a wheel or a directory, but required of a file that
/// the user named directly.
enum class IfUnsuitable : bool { skip, fail };

/// Translates `edits` into changes to `file`. `installation` is where the file will be installed.
elf::Changes linkage_changes(const Edits& edits, const tree::FilePtr& file, const resolve::Installation& installation,
                             IfUnsuitable if_unsuitable, const Context& context, Findings& findings);

struct EditedFiles {
  std::vector<PlannedFile> files;  ///< one for each input file; an unchanged file has no transforms
  MatchedNames matched{};
  Findings findings{};
  SlimmingOutputs slimming_outputs{};
};

/// Edits the files that the step selects, except vendor files unless `modify_vendor` is set. `tree` is the tree that
/// contains them, or an empty one.
EditedFiles edit_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       IfUnsuitable if_unsuitable, const Context& context);

/// Returns `file` with the contents of `edited`, and adds that edit's findings under the file's name.
tree::FilePtr with_edit(const tree::FilePtr& file, const elf::Edited& edited, Findings& findings);
/// Returns `file` with `changes` applied. Any error or finding names the file.
tree::FilePtr with_linkage(const tree::FilePtr& file, const elf::Changes& changes, Findings& findings);

}  // namespace wheelfix::plan
