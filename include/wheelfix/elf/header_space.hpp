// A new segment needs a program header, and linkers leave no room for one. The table must stay at the front, where
// `strip` and kernels before 5.18 expect it, so it grows in place and the tables behind it move out of the way.
#pragma once

#include <optional>
#include <vector>

#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

/// Bytes that can move, because all that points to them is in the headers or the dynamic table.
struct Block {
  Range range;
  Word address = 0;
  Word align = 8;
  Word tag = DT_NULL;  ///< the dynamic tag that points to it, if one does
};

/// What must move for the program header table to have `count` entries. Nothing, if code or data is in the way.
/// The section header table may be in the way too, and is not listed.
std::optional<std::vector<Block>> blocks_in_the_way(Reader& reader, const Image& image, const Tables& tables,
                                                    Word count);

}  // namespace wheelfix::elf
