// Removes the end of a loaded section from the file. No address changes: the section's segment is split in two, and the
// gap between the halves is no longer mapped.
#pragma once

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

/// Shrinks section `index` to `size`, and cuts the freed bytes out of the file in multiples of the segment alignment.
/// Throws a refusal if the layout does not allow that. Callers report the refusal's message as a note.
Content shorten_section(const Content& content, std::size_t index, Word size, Findings& findings);

}  // namespace wheelfix::elf
