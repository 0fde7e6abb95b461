#include "wheelfix/elf/identity.hpp"

#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

Bytes build_id_in(ByteView notes, Word align, std::endian order) {
  for (Word at = 0; Range{at, 12}.fits(notes.size());) {
    const Range name{at + 12, load(notes, at, 4, order)};
    const Range body{align_up(name.end(), align), load(notes, at + 4, 4, order)};
    if (!body.fits(notes.size())) break;
    const ByteView id = slice(notes, body);
    if (load(notes, at + 8, 4, order) == NT_GNU_BUILD_ID && as_text(slice(notes, name)).starts_with("GNU"))
      return {id.begin(), id.end()};
    at = align_up(body.end(), align);
  }
  return {};
}

Bytes hash_of_code(const Content& content, const Image& image) {
  const auto text = std::ranges::find(image.section_names, ".text");
  if (text == image.section_names.end()) return {};
  return hash_of(part_of(content, image.sections[text - image.section_names.begin()].range()));
}

}  // namespace

Bytes build_id(Reader& reader, const Image& image) {
  for (const Segment& segment : image.segments) {
    if (segment.type != PT_NOTE || segment.file_size > 64 * kKiB || !segment.range().fits(image.size)) continue;
    Bytes id = build_id_in(reader.read(segment.range()), segment.align == 8 ? 8 : 4, image.format.order);
    if (!id.empty()) return id;
  }
  return {};
}

bool may_be_same_build(const Content& one, const Content& other) {
  const Image first = read_image(*one.open());
  const Image second = read_image(*other.open());
  Bytes mark = build_id(*one.open(), first);
  Bytes other_mark = build_id(*other.open(), second);
  if (mark.empty() || other_mark.empty()) {
    mark = hash_of_code(one, first);
    other_mark = hash_of_code(other, second);
  }
  return mark.empty() || other_mark.empty() || mark == other_mark;
}

}  // namespace wheelfix::elf
