// The words of a file's data that point into a section, which must follow if what they point at moves.
#pragma once

#include <set>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

struct Pointer {
  Word address;               ///< of the word
  Word target;                ///< the address that it holds once the file is loaded
  std::vector<Word> offsets;  ///< where the file says so: in a relocation, in the word itself, or in both
};

/// Sorted by address. A program that is not position-independent has no relocations to tell pointers from numbers, so
/// there only the words of `table` are looked at. Nothing if the section is reached in a way that cannot follow: by a
/// dynamic symbol, or as the place of a relocation.
std::optional<std::vector<Pointer>> find_pointers(const Content& content, const Image& image, const Section& section,
                                                  const Section& table);

/// Whether a word of the data outside `table` equals one of these addresses, and so may be a pointer that has no
/// relocation.
bool may_point_at(const Content& content, const Image& image, const std::set<Word>& addresses, const Section& table);

}  // namespace wheelfix::elf
