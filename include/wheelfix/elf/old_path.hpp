// Packagers change a search path to be rid of the old one, which may name a private directory. So it is erased.
#pragma once

#include "wheelfix/elf/strings.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

/// The bytes of the string table that only DT_RPATH and DT_RUNPATH use. A linker may have put another string at the
/// end of a path, or the path at the end of another string.
std::vector<Range> bytes_of_paths(Reader& reader, const Image& image, const Tables& tables, const StringTable& strings);

}  // namespace wheelfix::elf
