// LIEF loads a whole file into memory, so it is given a skeleton instead: a small ELF file with the original's dynamic
// section, version tables and imported symbols, and their strings. LIEF uses about 1 KB for each symbol, so exports are
// read without it. The editor does not use LIEF, so parsing an edited file this way is an independent check.
#pragma once

#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

/// Fills in the library names and paths in `elf_info.linkage`, and the versions, imports and exports.
void read_dynamic_info(Reader& reader, const Image& image, const Tables& tables, ElfInfo& elf_info);

}  // namespace wheelfix::elf
