// What stays the same when a file is stripped or edited.
#pragma once

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// The linker's hash of the file, or nothing if it has none.
Bytes build_id(Reader& reader, const Image& image);

/// Whether two ELF files may come from one link. They do not if their build IDs differ, or without those, their code.
bool may_be_same_build(const Content& one, const Content& other);

}  // namespace wheelfix::elf
