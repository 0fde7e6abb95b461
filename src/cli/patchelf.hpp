// Emulates patchelf when wheelfix is run under that name, for callers that cannot be changed. It has patchelf's
// arguments, output and exit codes, and skips wheelfix's safety check and configuration. It uses the same ELF editor as
// the other commands, so it never writes a file that crashes the loader.
#pragma once

#include "wheelfix/elf/info.hpp"

namespace wheelfix::cli {

/// Returns the exit code.
int run_as_patchelf(const Strings& arguments);

/// Returns the lines that patchelf's `--print-WHAT` prints.
Strings printed_value(const std::string& what, const elf::ElfInfo& elf_info);

}  // namespace wheelfix::cli
