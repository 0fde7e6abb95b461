// The machine code of stubs and shims.
#pragma once

#include "wheelfix/elf/small_library.hpp"
#include "wheelfix/elf/stub.hpp"

namespace wheelfix::elf {

/// Generates a function for each export. `machine` is EM_X86_64 or EM_AARCH64.
Definitions generate_functions(Word machine, const StubContents& contents);

}  // namespace wheelfix::elf
