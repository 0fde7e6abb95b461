// One step of edits on some ELF files. It is the same for a wheel's own files, bundled ones and bare ones.
#pragma once

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/resolve/system_libraries.hpp"

namespace wheelfix::plan {

// `--shrink-rpath`, for our own command line and for patchelf's.

struct Shrinking {
  std::string allowed_prefixes;
  bool is_inherited;  ///< the needs of the libraries that it loads count too, as they do for DT_RPATH
};

/// The entries of a file's search path that stay. As with patchelf, an empty one goes, a relative one stays, and an
/// absolute one stays if it is allowed and is the first to hold some needed library.
Strings shrunk_path(const tree::FilePtr& file, const Shrinking& options, const resolve::Installation& installation,
                    const gpu::Catalogue& catalogue, resolve::SystemLibraries& system_libraries);

// What a step of edits asks of one file's dynamic table and program headers, with patchelf's meaning.

/// In a wheel or a directory, an edit passes over the files that it does not suit. Of a bare file it is demanded.
enum class IfUnsuitable : bool { skip, fail };

/// `home` is where the file will be installed.
elf::Changes linkage_changes(const Edits& edits, const tree::FilePtr& file, const resolve::Installation& installation,
                             IfUnsuitable if_unsuitable, const Context& context, Findings& findings);

struct EditedFiles {
  std::vector<PlannedFile> files;  ///< one for each that was given; without transforms if it stays as it was
  MatchedNames met{};
  Findings findings{};
  SlimmingOutputs slimming_outputs{};
};

/// Edits those of the files that the step selects, and that are not a vendor's. `tree` is the one that they are in, or
/// an empty one.
EditedFiles edit_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       IfUnsuitable if_unsuitable, const Context& context);

/// The file as `elf` has edited it. Its findings are about the file.
tree::FilePtr with_edit(const tree::FilePtr& file, const elf::Edited& edited, Findings& findings);
/// The file with other linkage, naming it in any error or note.
tree::FilePtr with_linkage(const tree::FilePtr& file, const elf::Changes& changes, Findings& findings);

}  // namespace wheelfix::plan
