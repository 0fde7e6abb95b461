// Finds the addresses that a file's instructions refer to. The linker has already resolved those references, so they
// have no relocations. The search is conservative: a target that might be referenced is marked.
#pragma once

#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/relocations.hpp"

namespace wheelfix::elf {

/// Marks each target that an instruction may refer to. The file must satisfy `has_known_relocations`. In a non-PIE
/// executable any data word may be a pointer, so data sections are searched too, except for the file ranges in
/// `tables`.
void mark_code_references(const Content& content, const Image& image, const std::vector<Range>& tables,
                          RelocationTargets& targets);

}  // namespace wheelfix::elf
