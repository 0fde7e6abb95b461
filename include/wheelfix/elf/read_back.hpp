// Every edit of an ELF file ends by reading the result back.
//
// A skeleton is made by our own reader of headers, so it cannot show a fault that our writer shares with that reader.
// LIEF therefore reads each edited file itself too, unless the file is so large that this would cost too much memory.
#pragma once

#include "wheelfix/elf/info.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

constexpr std::uint64_t kLargestForLief = 4 * kMiB;

/// The facts of `edited`. Throws unless it has this linkage, and as many symbols and no more faults than the original.
ElfInfoPtr read_back(const Content& edited, const Linkage& expected, const Content& original,
                     const ElfInfo& original_info);

/// Throws if LIEF finds other names or segments in `edited` than we do, though it agrees with us about the original.
void require_lief_agrees(const Content& original, const ElfInfo& original_info, const Content& edited,
                         const ElfInfo& edited_info);

}  // namespace wheelfix::elf
