// An ELF file's map: its headers and its dynamic table. The loader goes by program headers alone, and so do we.
// Section headers are optional, and are kept true because `strip` and debuggers rely on them.
#pragma once

#include <elf.h>

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

// ELF's fixed-size records, widened once to 64 bits and the host's byte order.

using Word = std::uint64_t;

// Newer than the <elf.h> of glibc 2.28.
constexpr Word kPropertySegment = 0x6474E553;
constexpr Word kLoongArch = 258;
constexpr Word kRelrSizeTag = 35;
constexpr Word kRelrTag = 36;

struct Format {
  bool wide = true;
  std::endian order = std::endian::little;

  [[nodiscard]] unsigned word() const { return wide ? 8 : 4; }
  bool operator==(const Format&) const = default;
};

/// What follows the 16 bytes of identification.
struct Header {
  Word type, machine, version, entry, phoff, shoff, flags, ehsize, phentsize, phnum, shentsize, shnum, shstrndx;
};

struct Segment {
  Word type, flags, offset, address, physical, file_size, memory_size, align;
  [[nodiscard]] Range range() const { return {offset, file_size}; }
};

struct Section {
  Word name, type, flags, address, offset, size, link, info, align, entry_size;
  [[nodiscard]] Range range() const { return {offset, type == SHT_NOBITS || type == SHT_NULL ? 0 : size}; }
};

struct Dynamic {
  Word tag, value;
};

struct Symbol {
  Word name, info, other, section, value, size;
};

template <typename Record>
struct Field {
  Word Record::* member;
  unsigned width;
};

/// A record's fields, in the order of the file.
template <typename Record>
using Fields = std::vector<Field<Record>>;
Fields<Header> fields(Format format, const Header& /*kind*/);
Fields<Segment> fields(Format format, const Segment& /*kind*/);
Fields<Section> fields(Format format, const Section& /*kind*/);
Fields<Dynamic> fields(Format format, const Dynamic& /*kind*/);
Fields<Symbol> fields(Format format, const Symbol& /*kind*/);

template <typename Record>
Word size_of(Format format) {
  Word size = 0;
  for (const auto& field : fields(format, Record{})) size += field.width;
  return size;
}

/// All the whole records in `bytes`.
template <typename Record>
std::vector<Record> decode(Format format, ByteView bytes) {
  const Fields<Record> layout = fields(format, Record{});
  std::vector<Record> records(bytes.size() / size_of<Record>(format));
  Word at = 0;
  for (Record& record : records) {
    for (const auto& [member, width] : layout) {
      record.*member = load(bytes, at, width, format.order);
      at += width;
    }
  }
  return records;
}

template <typename Record>
Bytes encode(Format format, const std::vector<Record>& records) {
  const Fields<Record> layout = fields(format, Record{});
  Bytes bytes(records.size() * size_of<Record>(format));
  Word at = 0;
  for (const Record& record : records) {
    for (const auto& [member, width] : layout) {
      store(bytes, at, width, record.*member, format.order);
      at += width;
    }
  }
  return bytes;
}

struct Image {
  Bytes identification;
  Format format;
  Header header{};
  std::vector<Segment> segments{};
  std::vector<Section> sections{};  ///< none if they are absent or unusable
  Strings section_names{};
  std::vector<Dynamic> dynamic{};  ///< without the closing DT_NULL
  Word size = 0;

  [[nodiscard]] const Segment* segment(Word type) const;
  [[nodiscard]] std::optional<std::size_t> section_index(std::string_view name) const;
  [[nodiscard]] std::optional<Word> tag(Word tag) const;
  /// Sets the tag's value, or with no value removes the tag.
  void set_tag(Word tag, std::optional<Word> value);
  /// The bytes of the file from `address` to the end of its segment.
  [[nodiscard]] Range mapped_at(Word address) const;
  [[nodiscard]] Range segment_table() const { return {header.phoff, header.phnum * header.phentsize}; }
  [[nodiscard]] Range section_table() const { return {header.shoff, sections.size() * header.shentsize}; }
  /// The largest alignment of any loaded segment, and at least the largest page of the architecture.
  [[nodiscard]] Word alignment() const;
  /// The identification and the header, as in the file.
  [[nodiscard]] Bytes encode_header() const;
};

/// Whether a file that starts with these bytes is a program or shared library for a CPU.
/// Object files, core dumps and GPU code objects are data to us.
bool is_loadable(ByteView start);

Image read_image(Reader& reader);
/// Reads one of the file's tables, unless it is past the limit for one.
Bytes read_table(Reader& reader, Range range);

/// What in the layout would stop or crash a loader.
Strings layout_faults(const Image& image);

}  // namespace wheelfix::elf
