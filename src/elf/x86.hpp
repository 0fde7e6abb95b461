// The shape of an x86-64 instruction: how long it is, and where its numbers lie.
#pragma once

#include "wheelfix/io/bytes.hpp"

namespace wheelfix::elf {

constexpr std::size_t kLongestInstruction = 15;

/// Offsets count from the instruction's start.
struct Instruction {
  std::size_t size = 0;
  std::size_t displacement = 0;  ///< where one of 32 bits lies; 0 if there is none
  bool pc_relative = false;      ///< the displacement counts from the instruction's end
  std::size_t immediate = 0;     ///< where the immediate lies, which runs to the end
};

/// The instruction at the front of `code`. Bytes that are none still give a size of at least 1.
Instruction decode_x86(ByteView code);

}  // namespace wheelfix::elf
