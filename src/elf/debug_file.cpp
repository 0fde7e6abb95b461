#include "wheelfix/elf/debug_file.hpp"

#include <zlib-ng.h>

#include "wheelfix/elf/identity.hpp"
#include "wheelfix/elf/packer.hpp"
#include "wheelfix/io/hash.hpp"

namespace wheelfix::elf {
namespace {

/// A segment keeps its place in memory, which debuggers relocate by. Only one of notes keeps any bytes.
Segment hollowed(Segment segment, const Image& original, const Image& image) {
  const Range was = segment.range();
  segment.offset = segment.align < 2 ? 0 : segment.address % segment.align;
  segment.file_size = 0;
  if (segment.type != PT_NOTE) return segment;
  for (std::size_t i = 0; i < image.sections.size(); ++i) {
    const Section& note = image.sections[i];
    if (note.type != SHT_NOTE || !was.holds(original.sections[i].range())) continue;
    if (segment.file_size == 0) segment.offset = note.offset;
    if (note.offset >= segment.offset) segment.file_size = note.range().end() - segment.offset;
  }
  return segment;
}

Content without_loaded_bytes(const Content& content, const Image& original) {
  Image image = original;
  Patches patches(content);
  Packer packer(patches, original, 0);
  packer.take(image.encode_header().size(), 1);
  image.header.phoff = packer.take(image.segment_table().size, image.format.word());
  for (Section& section : image.sections) {
    if (section.type == SHT_NULL) continue;
    if ((section.flags & SHF_ALLOC) != 0 && section.type != SHT_NOTE) section.type = SHT_NOBITS;
    const Range from = section.range();
    section.offset = packer.take(from.size, from.size == 0 ? 1 : section.align);
    if (from.size != 0) patches.copy(section.offset, from);
  }
  for (Segment& segment : image.segments) segment = hollowed(segment, original, image);
  image.header.shoff = packer.take(image.section_table().size, image.format.word());
  patches.write(0, image.encode_header());
  patches.write(image.header.phoff, encode(image.format, image.segments));
  patches.write(image.header.shoff, encode(image.format, image.sections));
  patches.resize(packer.end());
  return std::move(patches).apply();
}

}  // namespace

DebugFile make_debug_file(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  DebugFile file{without_loaded_bytes(content, image), ""};
  if (const std::string id = hex(build_id(*reader, image)); id.size() > 2 && id.size() <= 128)
    file.path_by_build_id = fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2));
  file.content.open()->stream({0, file.content.size()},
                              [&](ByteView piece) { file.crc = zng_crc32_z(file.crc, piece.data(), piece.size()); });
  return file;
}

}  // namespace wheelfix::elf
