// The parsed headers and dynamic section of an ELF file. Like the loader, wheelfix relies on the program headers alone.
// Section headers are optional, but edits keep them accurate because `strip` and debuggers need them.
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

// These constants are missing from the <elf.h> of glibc 2.28.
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

/// The ELF header fields that follow the 16 bytes of e_ident.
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

/// A record's fields, in file order.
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

/// Decodes every complete record in `bytes`.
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
  std::vector<Section> sections{};  ///< empty if the section headers are absent or invalid
  Strings section_names{};
  std::vector<Dynamic> dynamic{};  ///< excludes the terminating DT_NULL
  Word size = 0;

  [[nodiscard]] const Segment* segment(Word type) const;
  [[nodiscard]] std::optional<std::size_t> section_index(std::string_view name) const;
  [[nodiscard]] std::optional<Word> tag(Word tag) const;
  /// Sets the tag's value, or removes the tag if `value` is nullopt.
  void set_tag(Word tag, std::optional<Word> value);
  /// Returns the file range from `address` to the end of its segment. Throws if no segment maps `address`.
  [[nodiscard]] Range mapped_at(Word address) const;
  [[nodiscard]] Range segment_table() const { return {header.phoff, header.phnum * header.phentsize}; }
  [[nodiscard]] Range section_table() const { return {header.shoff, sections.size() * header.shentsize}; }
  /// Returns the largest alignment of any PT_LOAD segment, or the architecture's largest page size if that is greater.
  [[nodiscard]] Word alignment() const;
  /// Returns e_ident and the rest of the ELF header, as they are stored in the file.
  [[nodiscard]] Bytes encode_header() const;
};

/// Returns true if a file that starts with these bytes is an executable or shared library for a CPU. Object files, core
/// dumps and GPU code objects are treated as data.
bool is_loadable(ByteView start);

Image read_image(Reader& reader);
/// Reads one of the file's tables. Throws if it exceeds the size limit for a table.
Bytes read_table(Reader& reader, Range range);

/// Returns a message for each error in the segment layout that would make a loader reject the file or crash.
Strings layout_faults(const Image& image);

}  // namespace wheelfix::elf
