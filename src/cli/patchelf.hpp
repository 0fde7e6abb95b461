// wheelfix under the name `patchelf`, for callers that cannot be changed. It has that program's arguments, output and
// exit codes, and none of our guards or configuration. It shares the editor, and so never writes a file that crashes
// the loader.
#pragma once

#include "wheelfix/elf/info.hpp"

namespace wheelfix::cli {

/// Returns the exit code.
int run_as_patchelf(const Strings& arguments);

/// What patchelf's `--print-WHAT` prints, a line at a time.
Strings printed_value(const std::string& what, const elf::ElfInfo& elf_info);

}  // namespace wheelfix::cli
