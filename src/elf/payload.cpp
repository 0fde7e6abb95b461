#include "wheelfix/elf/payload.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

/// How many bytes at the start and at the end of a payload are searched for offsets.
constexpr Word kSearchedBytes = 256;

bool all_zero(Reader& reader, Range range) {
  for (Word at = range.offset; at < range.end(); at += 64 * kKiB) {
    const Bytes piece = reader.read({at, std::min(64 * kKiB, range.end() - at)});
    if (as_text(piece).find_first_not_of('\0') != std::string_view::npos) return false;
  }
  return true;
}

/// Returns true if the file ends in section headers that the ELF header no longer points to, which is how some tools
/// remove them. The last such header describes a string table.
bool ends_in_orphaned_section_headers(Reader& reader, const Image& image) {
  const Word size = size_of<Section>(image.format);
  if (!image.sections.empty() || image.size < size) return false;
  const Section last = decode<Section>(image.format, reader.read({image.size - size, size})).front();
  return last.type == SHT_STRTAB && last.address == 0 && last.size != 0 && last.range().fits(image.size);
}

std::string encoded(Word value, unsigned width, std::endian order) {
  Bytes bytes(width);
  store(bytes, 0, width, value, order);
  return std::string(as_text(bytes));
}

/// Returns the encodings that a payload's header or footer might use for a number.
Strings encodings_of(Word value) {
  const unsigned width = value <= 0xFFFFFFFF ? 4 : 8;
  return {encoded(value, width, std::endian::little), encoded(value, width, std::endian::big), std::to_string(value)};
}

/// Returns true if the payload is a zip archive adjusted by `zip -A`, whose offsets count from the start of the file.
/// In an archive that was only appended, they count from the start of the archive.
bool is_adjusted_zip(Reader& reader, Range payload) {
  constexpr Word kEndSize = 22;
  const Word size = std::min(payload.size, 0xFFFF + kEndSize);
  const Bytes tail = reader.read({payload.end() - size, size});
  const std::size_t end = as_text(tail).rfind("PK\5\6");
  if (end == std::string_view::npos || !Range{end, kEndSize}.fits(size)) return false;
  return load(tail, end + 12, 4) + load(tail, end + 16, 4) == payload.end() - size + end;
}

bool payload_contains_offset(Reader& reader, Range payload) {
  const Word size = std::min(payload.size, kSearchedBytes);
  const std::string front(as_text(reader.read({payload.offset, size})));
  const std::string back(as_text(reader.read({payload.end() - size, size})));
  Strings offsets = encodings_of(payload.offset);
  // A Bun payload ends with the file's size, but Bun uses that only as an upper bound.
  if (!has(back, "\n---- Bun! ----\n")) extend(offsets, encodings_of(payload.end()));
  return std::ranges::any_of(offsets,
                             [&](const std::string& offset) { return has(front, offset) || has(back, offset); });
}

/// Returns true if `.data` or `.rodata` contains `offset`. Packers such as pkg and makeself store the payload's offset
/// there, as a word or as decimal text.
bool data_contains_offset(Reader& reader, const Image& image, Word offset) {
  const Strings wanted{encoded(offset, 8, image.format.order), std::to_string(offset)};
  for (std::size_t i = 0; i < image.sections.size(); ++i) {
    if (image.section_names[i] != ".data" && image.section_names[i] != ".rodata") continue;
    for (const std::string& encoding : wanted) {
      if (!reader.find(image.sections[i].range(), encoding, 1).empty()) return true;
    }
  }
  return false;
}

/// Moves the section header table back to the end of the image.
Content with_section_table_last(const Content& content) {
  Image image = read_image(*content.open());
  const Range table = image.section_table();
  if (table.size == 0 || table.end() == content.size()) return content;
  Patches patches(content);
  image.header.shoff = align_up(content.size(), 8);
  patches.copy(image.header.shoff, table);
  patches.write(0, image.encode_header());
  return std::move(patches).apply();
}

}  // namespace

Range find_payload(Reader& reader, const Image& image) {
  Word end = image.encode_header().size();
  const auto cover = [&](Range range) {
    if (range.size != 0 && range.fits(image.size)) end = std::max(end, range.end());
  };
  cover(image.segment_table());
  cover(image.section_table());
  for (const Segment& segment : image.segments) cover(segment.range());
  for (const Section& section : image.sections) cover(section.range());
  const Range rest{end, image.size - end};
  return all_zero(reader, rest) || ends_in_orphaned_section_headers(reader, image) ? Range{image.size, 0} : rest;
}

Content keeping_payload(const Content& content, const std::function<Content(const Content&)>& change) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Range payload = find_payload(*reader, image);
  if (payload.size == 0) return change(content);

  Content changed = change(part_of(content, {0, payload.offset}));
  if (image.section_table().end() == payload.offset) changed = with_section_table_last(changed);
  if (changed.size() != payload.offset &&
      (is_adjusted_zip(*reader, payload) || payload_contains_offset(*reader, payload) ||
       data_contains_offset(*reader, image, payload.offset))) {
    throw refusal_error("cannot edit the file: the edit would move {} of appended data", format_size(payload.size))
        .with_note("the executable appears to find the data after its ELF image by a fixed file offset")
        .with_hint({"edit the executable before the data is appended",
                    "to skip this file, select the other files with `--only`"});
  }
  return concatenate(changed, part_of(content, payload));
}

}  // namespace wheelfix::elf
