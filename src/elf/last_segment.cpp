#include "wheelfix/elf/last_segment.hpp"

#include <algorithm>
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

Segment last_segment(const Image& image) {
  std::optional<Segment> last;
  for (const Segment& segment : image.segments) {
    if (segment.type == PT_LOAD && (!last || segment.address > last->address)) last = segment;
  }
  if (!last || last->file_size > last->memory_size) throw damaged("it has no sound segment to load");
  limits::kPadding.enforce(last->memory_size - last->file_size);
  return *last;
}

}  // namespace

bool can_move_last_segment(const Image& image) { return !last_segment(image).range().overlaps(image.segment_table()); }

Image with_last_segment_last(Image image) {
  const Segment last = last_segment(image);
  const Word start = image.size + ((last.address - image.size) % image.alignment());
  const auto is_inside = [&](Word address) { return address - last.address < last.memory_size; };
  for (Segment& segment : image.segments) {
    if (segment.memory_size == 0 || !is_inside(segment.address)) continue;
    segment.offset = start + (segment.address - last.address);
    if (segment.type == PT_LOAD) segment.file_size = segment.memory_size;
  }
  for (Section& section : image.sections) {
    if ((section.flags & SHF_ALLOC) == 0 || !is_inside(section.address)) continue;
    section.offset = start + (section.address - last.address);
    if (section.type == SHT_NOBITS && (section.flags & SHF_TLS) == 0) section.type = SHT_PROGBITS;
  }
  return image;
}

Content with_last_segment_last(const Content& content, const Image& image) {
  const Image moved = with_last_segment_last(image);
  const Range place = last_segment(moved).range();
  Patches patches(content);
  patches.copy(place.offset, last_segment(image).range());
  patches.resize(place.end());
  patches.write(moved.header.phoff, encode(moved.format, moved.segments));
  patches.write(moved.header.shoff, encode(moved.format, moved.sections));
  return std::move(patches).apply();
}

}  // namespace wheelfix::elf
