// What stays the same when a file is stripped or edited.
#pragma once

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// The linker's hash of the file, or nothing if it has none.
Bytes build_id(Reader& reader, const Image& image);

/// Sixteen hex digits that tell a build from others, and that no edit changes: of its build ID, or else of its code.
std::string build_mark(const Content& content);

/// Whether two ELF files may come from one link. They do not if their build IDs differ, or without those, their code.
bool may_be_same_build(const Content& one, const Content& other);

}  // namespace wheelfix::elf
