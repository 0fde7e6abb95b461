// The dynamic relocations of a file.
#pragma once

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

struct Relocation {
  Word entry;    ///< where in the file its record lies
  Word address;  ///< of the word that it sets
  Word type;
  Word symbol;
  Word addend;  ///< 0 in a table that has none

  /// In a 64-bit file.
  [[nodiscard]] Word addend_offset() const { return entry + 16; }
};

/// The second word of a record, which holds its symbol and its type.
Word relocation_info(Format format, Word symbol, Word type);

/// Whether we know what its types of relocation mean: for 64-bit x86 and Arm, whose files are those with GPU code.
bool has_known_relocations(const Image& image);
/// Whether it just adds the file's base address to the addend.
bool is_relative(const Relocation& relocation, const Image& image);

/// Calls `visit` with each entry of the table that `tag` points to, in order, for as long as that returns true.
/// The tag is DT_RELA, DT_REL or DT_JMPREL.
void for_each_relocation(Reader& reader, const Image& image, Word tag,
                         const std::function<bool(const Relocation&)>& visit);
/// Calls `visit` with the address of each word that DT_RELR relocates. The word itself holds the addend.
void for_each_packed_relocation(Reader& reader, const Image& image, const std::function<void(Word)>& visit);

}  // namespace wheelfix::elf
