// Verifies every edit of an ELF file by parsing the result.
//
// A skeleton (see skeleton.hpp) is built by wheelfix's own header parser, so it cannot reveal a bug that the parser and
// the writer share. LIEF therefore also parses each edited file directly, unless that would use too much memory.
#pragma once

#include "wheelfix/elf/info.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

constexpr std::uint64_t kLargestForLief = 4 * kMiB;

/// Parses `edited` and returns the result. Throws unless it has the `expected` linkage, the same number of symbols as
/// the original, and no more layout errors.
ElfInfoPtr read_back(const Content& edited, const Linkage& expected, const Content& original,
                     const ElfInfo& original_info);

/// Throws if LIEF and wheelfix disagree about the names or segments in `edited`, although they agree about the
/// original.
void require_lief_agrees(const Content& original, const ElfInfo& original_info, const Content& edited,
                         const ElfInfo& edited_info);

}  // namespace wheelfix::elf
