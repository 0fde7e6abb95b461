// A segment's offset and address must be congruent modulo its alignment, so only multiples of that can be removed:
//
//     before   segment | .rodata | kept  freed................ | .eh_frame |    segment | .data |
//     after    segment | .rodata | kept |   segment | .eh_frame |    segment | .data |
//
// .eh_frame and .data keep their addresses. The second half of the segment needs one more program header, for which
// `lay_out` finds space before anything is cut.
#include "wheelfix/elf/shorten.hpp"

#include <algorithm>

#include "elf/layout.hpp"

namespace wheelfix::elf {
namespace {

/// Returns the part of the segment that starts at the first section after `section`, or nullopt if there is none.
std::optional<Segment> rest_of(const Segment& segment, const Image& image, const Section& section) {
  const Word section_end = section.address + section.size;
  const Word segment_end = segment.address + segment.memory_size;
  if (section_end == segment_end) return std::nullopt;
  std::optional<Word> next;
  for (const Section& other : image.sections) {
    if ((other.flags & SHF_ALLOC) != 0 && other.address >= section_end && other.address < segment_end)
      next = std::min(other.address, next.value_or(other.address));
  }
  const Word skipped = std::min(next.value_or(section_end) - segment.address, segment.file_size);
  Segment rest = segment;
  rest.offset += skipped;
  rest.address += skipped;
  rest.physical += skipped;
  rest.file_size -= skipped;
  rest.memory_size -= skipped;
  return rest;
}

/// Returns the headers with the section shortened and its segment split.
Image with_split_segment(Image image, std::size_t index, Word size) {
  Section& section = image.sections.at(index);
  const auto segment = std::ranges::find_if(image.segments, [&](const Segment& candidate) {
    return candidate.type == PT_LOAD && candidate.file_size <= candidate.memory_size &&
           candidate.range().holds(section.range()) &&
           section.address - candidate.address == section.offset - candidate.offset;
  });
  if (segment == image.segments.end()) throw refusal_error("the section is not inside a PT_LOAD segment");
  // elfutils aligns a debug file with its library by the end address of the first segment of each.
  if (&*segment == image.segment(PT_LOAD) && image.section_index(".gnu_debuglink"))
    throw refusal_error("the file would no longer match its separate debug file");
  const std::optional<Segment> rest = rest_of(*segment, image, section);
  section.size = size;
  segment->file_size = segment->memory_size = section.range().end() - segment->offset;
  if (rest) image.segments.insert(std::next(segment), *rest);
  return image;
}

void require_unused(const Image& image, Range freed) {
  const auto overlaps = [&](const auto& header) { return header.range().overlaps(freed); };
  if (std::ranges::any_of(image.segments, overlaps) || std::ranges::any_of(image.sections, overlaps) ||
      image.segment_table().overlaps(freed) || image.section_table().overlaps(freed)) {
    throw refusal_error("the section overlaps another section or segment");
  }
}

Content cut_out(const Content& content, Range cut) {
  Image image = read_image(*content.open());
  const auto follow = [&](Word& offset) {
    if (offset > cut.offset) offset -= std::min(cut.size, offset - cut.offset);
  };
  for (Segment& segment : image.segments) follow(segment.offset);
  for (Section& section : image.sections) follow(section.offset);
  follow(image.header.phoff);
  follow(image.header.shoff);

  Patches shorter(content);
  shorter.copy(cut.offset, {cut.end(), content.size() - cut.end()});
  shorter.resize(content.size() - cut.size);
  Patches headers(std::move(shorter).apply());
  headers.write(0, image.encode_header());
  headers.write(image.header.phoff, encode(image.format, image.segments));
  headers.write(image.header.shoff, encode(image.format, image.sections));
  return std::move(headers).apply();
}

}  // namespace

Content shorten_section(const Content& content, std::size_t index, Word size, Findings& findings) {
  const auto reader = content.open();
  const Image original = read_image(*reader);
  const Section& section = original.sections.at(index);
  const Range freed{section.offset + size, section.size - size};
  const Image wanted = with_split_segment(original, index, size);
  require_unused(wanted, freed);

  const Content split = lay_out(content, original, wanted, Tables(*reader, original), {}, findings);
  // Old kernels find the program headers by file offset, and GNU strip corrupts a table that has moved from the start
  // of the file.
  const Word table = read_image(*split.open()).header.phoff;
  if (table != original.header.phoff || (table > freed.offset && original.segment(PT_INTERP) != nullptr))
    throw refusal_error("there is no space for another program header");
  const Word align = original.alignment();
  return cut_out(split, {freed.offset, freed.size / align * align});
}

}  // namespace wheelfix::elf
