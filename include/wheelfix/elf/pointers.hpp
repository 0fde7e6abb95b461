// The words of a file's data that point into a section, which must follow if what they point at moves.
#pragma once

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

struct Pointer {
  Word address;               ///< of the word
  Word target;                ///< the address that it holds once the file is loaded
  std::vector<Word> offsets;  ///< where the file says so: in a relocation, in the word itself, or in both
};

struct Pointers {
  std::vector<Pointer> into;      ///< sorted by address
  std::vector<Word> relocated{};  ///< the addresses, among those asked about, that the loader writes to
};

/// The pointers to a range of addresses, in a file that `has_known_relocations`. A program that is not
/// position-independent has no relocations to tell pointers from numbers, so there only the words of `table` are
/// looked at.
Pointers find_pointers(const Content& content, const Image& image, Range addresses, const Section& table);

}  // namespace wheelfix::elf
