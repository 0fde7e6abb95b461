// ELF's fixed-size records, widened once to 64 bits and the host's byte order.
#pragma once

#include <elf.h>
#include <bit>
#include <vector>

#include "wheelfix/io/bytes.hpp"

namespace wheelfix::elf {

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

}  // namespace wheelfix::elf
