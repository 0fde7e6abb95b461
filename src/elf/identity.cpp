#include "wheelfix/elf/identity.hpp"

#include "wheelfix/elf/notes.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

Bytes build_id_in(Reader& reader, const Image& image, Range range, Word align) {
  if (range.size > 64 * kKiB || !range.fits(image.size)) return {};
  const Bytes notes = reader.read(range);
  const ByteView id = find_gnu_note(notes, NT_GNU_BUILD_ID, align, image.format.order);
  return {id.begin(), id.end()};
}

Bytes hash_of_code(const Content& content, const Image& image) {
  const auto text = std::ranges::find(image.section_names, ".text");
  if (text == image.section_names.end()) return {};
  return hash_of(part_of(content, image.sections[text - image.section_names.begin()].range()));
}

}  // namespace

Bytes build_id(Reader& reader, const Image& image) {
  for (const Segment& segment : image.segments) {
    if (segment.type != PT_NOTE) continue;
    if (Bytes id = build_id_in(reader, image, segment.range(), segment.align); !id.empty()) return id;
  }
  // An edit may have taken the note's program header.
  for (const Section& section : image.sections) {
    if (section.type != SHT_NOTE) continue;
    if (Bytes id = build_id_in(reader, image, section.range(), section.align); !id.empty()) return id;
  }
  return {};
}

std::string build_mark(const Content& content) {
  const Image image = read_image(*content.open());
  Bytes mark = build_id(*content.open(), image);
  if (mark.empty()) mark = hash_of_code(content, image);
  if (mark.empty()) mark = hash_of(content);
  return hex(mark).substr(0, 16);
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
