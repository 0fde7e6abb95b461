#include "wheelfix/elf/notes.hpp"

namespace wheelfix::elf {

ByteView find_gnu_note(ByteView notes, Word type, Word align, std::endian order) {
  const Word padding = align == 8 ? 8 : 4;
  for (Word at = 0; Range{at, 12}.fits(notes.size());) {
    const Range name{at + 12, load(notes, at, 4, order)};
    const Range body{align_up(name.end(), padding), load(notes, at + 4, 4, order)};
    if (!body.fits(notes.size())) break;
    if (load(notes, at + 8, 4, order) == type && as_text(slice(notes, name)).starts_with("GNU"))
      return slice(notes, body);
    at = align_up(body.end(), padding);
  }
  return {};
}

}  // namespace wheelfix::elf
