// The notes that GNU's tools leave in a file.
#pragma once

#include "wheelfix/elf/records.hpp"

namespace wheelfix::elf {

/// The body of the first GNU note of this type among `notes`, whose segment or section has the given alignment.
/// Empty if there is none.
ByteView find_gnu_note(ByteView notes, Word type, Word align, std::endian order);

}  // namespace wheelfix::elf
