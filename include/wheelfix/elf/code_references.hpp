// What a file's instructions address. The linker has worked those addresses out, so no relocation tells of them.
// In doubt a target is marked.
#pragma once

#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/relocations.hpp"

namespace wheelfix::elf {

/// For a file that `has_known_relocations`. In a program that is not position-independent, any word of its data may
/// be a pointer too, and so those outside `tables`, which are ranges of the file, are looked at as well.
void mark_code_references(const Content& content, const Image& image, const std::vector<Range>& tables,
                          RelocationTargets& targets);

}  // namespace wheelfix::elf
