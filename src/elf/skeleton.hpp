// LIEF holds a whole file in memory, so it is given a skeleton: a small ELF file with the original's dynamic table,
// strings, version tables and imported symbols. It takes about 1 KB for each symbol, so exports bypass it.
// As the editor does not use LIEF, reading an edited file back is a check by an independent parser.
#pragma once

#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

/// Fills in the names of the linkage, the versions, the imports and the exports.
void read_dynamic_info(Reader& reader, const Image& image, const Tables& tables, ElfInfo& elf_info);

}  // namespace wheelfix::elf
