// Takes the end of a loaded section out of the file. No address changes: the section's segment is split in two, and
// what was between them is no longer mapped.
#pragma once

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

/// Gives section number `index` the new `size`, and cuts as many whole alignments out of the file as that frees.
/// Refuses if the layout does not allow it.
Content shorten_section(const Content& content, std::size_t index, Word size, Findings& findings);

}  // namespace wheelfix::elf
