// The dynamic relocations of 64-bit x86 and Arm files, which are the ones that hold GPU code.
#pragma once

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

struct Relocation {
  Word entry;    ///< where in the file its record lies
  Word address;  ///< of the word that it sets
  Word type;
  Word symbol;
  Word addend;

  [[nodiscard]] Word addend_offset() const { return entry + 16; }
};

bool has_known_relocations(const Image& image);
/// Whether it just adds the file's base address to the addend.
bool is_relative(const Relocation& relocation, const Image& image);

/// Calls `visit` with each entry of DT_RELA, in order, for as long as that returns true.
void for_each_relocation(Reader& reader, const Image& image, const std::function<bool(const Relocation&)>& visit);
/// Calls `visit` with the address of each word that DT_RELR relocates. The word itself holds the addend.
void for_each_packed_relocation(Reader& reader, const Image& image, const std::function<void(Word)>& visit);

}  // namespace wheelfix::elf
