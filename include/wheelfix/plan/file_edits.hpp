// One step of edits on some ELF files. It is the same for a wheel's own files, bundled ones and bare ones.
#pragma once

#include "wheelfix/plan/linkage_edits.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

struct EditedFiles {
  std::vector<PlannedFile> files;  ///< one for each that was given; without transforms if it stays as it was
  Encountered met{};
  Findings findings{};
  Byproducts byproducts{};
};

/// Edits those of the files that the step selects, and that are not a vendor's. `tree` is the one that they are in, or
/// an empty one.
EditedFiles edit_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       Demand demand, const Context& context);

/// The file as `elf` has edited it. Its findings are about the file.
tree::FilePtr with_edit(const tree::FilePtr& file, const elf::Edited& edited, Findings& findings);
/// The file with other linkage, naming it in any error or note.
tree::FilePtr with_linkage(const tree::FilePtr& file, const elf::Changes& changes, Findings& findings);

}  // namespace wheelfix::plan
