// An x86-64 length decoder, which finds an instruction's size and the offsets of its displacement and immediate.
#pragma once

#include "wheelfix/io/bytes.hpp"

namespace wheelfix::elf {

constexpr std::size_t kLongestInstruction = 15;

/// The layout of one instruction. Offsets are relative to its start.
struct Instruction {
  std::size_t size = 0;
  std::size_t displacement = 0;  ///< offset of a 32-bit displacement; 0 if there is none
  bool pc_relative = false;      ///< the displacement is relative to the end of the instruction
  std::size_t immediate = 0;     ///< offset of the immediate, which extends to the end of the instruction
};

/// Decodes the instruction at the start of `code`. An invalid instruction still has a size of at least 1.
Instruction decode_x86(ByteView code);

}  // namespace wheelfix::elf
