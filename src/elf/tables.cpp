#include "wheelfix/elf/tables.hpp"

#include <algorithm>

#include "elf/corrupt.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

/// The sizes and field offsets of version records, which are the same in 32-bit and 64-bit files.
struct VersionShape {
  Word size, first_at, next_at, auxiliary_size, auxiliary_next_at;
};

VersionShape shape_of(Word tag) {
  return tag == DT_VERNEED ? VersionShape{16, 8, 12, 16, 12} : VersionShape{20, 12, 16, 8, 4};
}

struct HashTable {
  Word size = 0;
  Word symbols = 0;  ///< 0 if the count cannot be determined from the table
};

HashTable measure_hash(Reader& reader, const Image& image, Word offset) {
  const unsigned width = image.header.machine == EM_S390 && image.format.wide ? 8 : 4;
  const Bytes head = reader.read({offset, Word{2} * width});
  const Word buckets = load(head, 0, width, image.format.order);
  const Word symbols = load(head, width, width, image.format.order);
  limits::kElfTable.enforce(std::max(buckets, symbols));
  return {(2 + buckets + symbols) * width, symbols};
}

HashTable measure_gnu_hash(Reader& reader, const Image& image, Word offset) {
  const auto word = [&](ByteView bytes, Word index) { return load(bytes, index * 4, 4, image.format.order); };
  const Bytes head = reader.read({offset, 16});
  const Word first_hashed = word(head, 1);
  const Range bucket_range{offset + 16 + (word(head, 2) * image.format.word()), word(head, 0) * 4};
  const Bytes buckets = read_table(reader, bucket_range);
  Word last = 0;
  for (Word i = 0; i < buckets.size() / 4; ++i) last = std::max(last, word(buckets, i));
  if (last == 0 || last < first_hashed) return {bucket_range.end() - offset, 0};  // nothing is exported
  Word chain = 0;
  Word end = bucket_range.end() + ((last - first_hashed) * 4);
  for (; (word(reader.read({end, 4}), 0) & 1U) == 0; end += 4, ++last) limits::kImports.enforce(++chain);
  return {end + 4 - offset, last + 1};
}

/// Counts the symbols from the relocations, which are the only source if a file has no exports and no section headers.
Word count_relocated_symbols(Reader& reader, const Image& image) {
  const unsigned width = image.format.word();
  Word count = 1;
  for (const auto& [tag, size_tag] :
       {std::pair<Word, Word>{DT_RELA, DT_RELASZ}, {DT_REL, DT_RELSZ}, {DT_JMPREL, DT_PLTRELSZ}}) {
    const Word size = image.tag(size_tag).value_or(0);
    if (size == 0) continue;
    const Bytes table = read_table(reader, {image.mapped_at(image.tag(tag).value_or(0)).offset, size});
    const bool addends = tag == DT_RELA || (tag == DT_JMPREL && image.tag(DT_PLTREL) == DT_RELA);
    for (Word at = width; at < table.size(); at += Word{addends ? 3U : 2U} * width) {
      count = std::max(count, (load(table, at, width, image.format.order) >> (image.format.wide ? 32U : 8U)) + 1);
    }
  }
  return count;
}

Word measure_versions(Reader& reader, const Image& image, Word tag, Range mapped) {
  const Bytes bytes = reader.read({mapped.offset, std::min(mapped.size, 512 * kKiB)});
  Word end = 0;
  for (const VersionRecord& record : walk_versions(bytes, tag, image.format)) {
    end = std::max({end, record.offset + shape_of(tag).size, record.auxiliaries.back() + shape_of(tag).auxiliary_size});
  }
  return end;
}

}  // namespace

void for_each_symbol(Reader& reader, Format format, Range table,
                     const std::function<void(Word, const Symbol&)>& visit) {
  const Word batch = 4096 * size_of<Symbol>(format);
  Word index = 0;
  for (Word at = table.offset; at < table.end(); at += batch) {
    for (const Symbol& symbol : decode<Symbol>(format, reader.read({at, std::min(batch, table.end() - at)})))
      visit(index++, symbol);
  }
}

std::vector<VersionRecord> walk_versions(ByteView bytes, Word tag, Format format) {
  const VersionShape shape = shape_of(tag);
  Word seen = 0;
  const auto chain = [&](Word at, Word next_at) {
    std::vector<Word> offsets;
    for (Word step = 1; step != 0; at += step) {
      limits::kVersions.enforce(++seen);
      offsets.push_back(at);
      step = load(bytes, at + next_at, 4, format.order);
    }
    return offsets;
  };
  std::vector<VersionRecord> records;
  for (const Word at : chain(0, shape.next_at)) {
    records.push_back({at, chain(at + load(bytes, at + shape.first_at, 4, format.order), shape.auxiliary_next_at)});
  }
  return records;
}

std::vector<Word> version_name_fields(ByteView bytes, Word tag, Format format) {
  std::vector<Word> positions;
  if (bytes.empty()) return positions;
  for (const VersionRecord& record : walk_versions(bytes, tag, format)) {
    if (tag == DT_VERNEED) positions.push_back(record.offset + 4);
    for (const Word at : record.auxiliaries) positions.push_back(at + (tag == DT_VERNEED ? 8 : 0));
  }
  return positions;
}

Tables::Tables(Reader& reader, const Image& image) {
  const auto locate = [&](Word tag, const auto& measure) {
    const std::optional<Word> address = image.tag(tag);
    if (!address) return;
    const Range mapped = image.mapped_at(*address);
    const Word size = measure(mapped);
    if (size > mapped.size)
      throw corrupt_elf("the dynamic linking table at {:#x} extends past the end of its segment", *address);
    ranges_[tag] = {mapped.offset, size};
  };
  Word symbols = 0;
  for (const Word tag : {Word{DT_GNU_HASH}, Word{DT_HASH}}) {
    locate(tag, [&](Range mapped) {
      const HashTable table = (tag == DT_HASH ? measure_hash : measure_gnu_hash)(reader, image, mapped.offset);
      symbols = std::max(symbols, table.symbols);
      return table.size;
    });
  }
  const Word symbol_size = size_of<Symbol>(image.format);
  locate(DT_SYMTAB, [&](Range mapped) {
    for (const Section& section : image.sections) {
      if (section.type == SHT_DYNSYM && section.offset == mapped.offset && symbols == 0)
        symbols = section.size / symbol_size;
    }
    if (symbols == 0) symbols = count_relocated_symbols(reader, image);
    return symbols * symbol_size;
  });
  locate(DT_STRTAB, [&](Range) { return image.tag(DT_STRSZ).value_or(0); });
  locate(DT_VERSYM, [&](Range) { return symbols * 2; });
  for (const Word tag : {Word{DT_VERDEF}, Word{DT_VERNEED}}) {
    locate(tag, [&](Range mapped) { return measure_versions(reader, image, tag, mapped); });
  }
}

std::uint32_t gnu_hash(std::string_view name) {
  std::uint32_t hash = 5381;
  for (const std::uint8_t letter : as_bytes(name)) hash = (hash * 33) + letter;
  return hash;
}

std::uint32_t sysv_hash(std::string_view name) {
  std::uint32_t hash = 0;
  for (const std::uint8_t letter : as_bytes(name)) {
    hash = (hash << 4U) + letter;
    hash = (hash ^ ((hash & 0xF0000000U) >> 24U)) & 0x0FFFFFFFU;
  }
  return hash;
}

}  // namespace wheelfix::elf
