#include "wheelfix/elf/relocations.hpp"

#include <algorithm>
#include <map>

#include "elf/corrupt.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

std::vector<Range>::const_iterator RelocationTargets::first_ending_after(Word address) const {
  return std::ranges::partition_point(ranges_, [&](Range range) { return range.end() <= address; });
}

bool RelocationTargets::holds(Word address) const {
  return spans(address) && first_ending_after(address)->offset <= address;
}

bool RelocationTargets::starts_at(Word address) const {
  return spans(address) && first_ending_after(address)->offset == address;
}

void RelocationTargets::mark(Word address, Word size) {
  const Word end = address + std::min(size, ~address);
  for (auto it = first_ending_after(address); it != ranges_.end() && it->offset < end; ++it)
    marked_[static_cast<std::size_t>(it - ranges_.begin())] = true;
}

namespace {

unsigned type_bits(Format format) { return format.wide ? 32 : 8; }

Range table_of(const Image& image, Word tag, Word size_tag) {
  const Word size = image.tag(size_tag).value_or(0);
  if (size == 0) return {};
  const Range mapped = image.mapped_at(image.tag(tag).value_or(0));
  if (size > mapped.size) throw corrupt_elf("a relocation table extends past the end of its segment");
  return {mapped.offset, size};
}

}  // namespace

bool has_known_relocations(const Image& image) {
  // Android's packed tables: DT_ANDROID_REL, DT_ANDROID_RELA and DT_ANDROID_RELR.
  if (image.tag(0x6000000F) || image.tag(0x60000011) || image.tag(0x6FFFE000)) return false;
  return image.format == Format{} && (image.header.machine == EM_X86_64 || image.header.machine == EM_AARCH64);
}

bool is_relative(const Relocation& relocation, const Image& image) {
  return relocation.type == (image.header.machine == EM_X86_64 ? Word{R_X86_64_RELATIVE} : Word{R_AARCH64_RELATIVE});
}

Word relocation_info(Format format, Word symbol, Word type) { return (symbol << type_bits(format)) | type; }

void for_each_relocation(Reader& reader, const Image& image, Word tag,
                         const std::function<bool(const Relocation&)>& visit) {
  static const std::map<Word, Word> kSizeTags{{DT_RELA, DT_RELASZ}, {DT_REL, DT_RELSZ}, {DT_JMPREL, DT_PLTRELSZ}};
  const Range table = table_of(image, tag, kSizeTags.at(tag));
  const Format format = image.format;
  const bool has_addends = tag == DT_RELA || (tag == DT_JMPREL && image.tag(DT_PLTREL) == DT_RELA);
  const Word width = format.word();
  const Word entry_size = (has_addends ? 3 : 2) * width;
  const Word batch_size = 2048 * entry_size;
  for (Word start = table.offset; start < table.end(); start += batch_size) {
    const Bytes batch = reader.read({start, std::min(batch_size, table.end() - start)});
    for (Word at = 0; at + entry_size <= batch.size(); at += entry_size) {
      const auto field = [&](Word index) { return load(batch, at + (index * width), format.word(), format.order); };
      const Word info = field(1);
      const Word symbol = info >> type_bits(format);
      const Word type = info - relocation_info(format, symbol, 0);
      if (!visit({start + at, field(0), type, symbol, has_addends ? field(2) : 0})) return;
    }
  }
}

void for_each_packed_relocation(Reader& reader, const Image& image, const std::function<void(Word)>& visit) {
  // An even entry is an address. An odd entry is a bitmap of the next 63 words.
  const Bytes table = read_table(reader, table_of(image, kRelrTag, kRelrSizeTag));
  Word next = 0;
  for (Word at = 0; at + 8 <= table.size(); at += 8) {
    const Word entry = load(table, at, 8);
    if (entry % 2 == 0) {
      visit(entry);
      next = entry + 8;
      continue;
    }
    for (unsigned bit = 1; bit < 64; ++bit, next += 8) {
      if ((entry >> bit) % 2 != 0) visit(next);
    }
  }
}

Pointers find_pointers(const Content& content, const Image& image, Range addresses, const Section& table) {
  BufferedReader reader(content);
  Pointers found;
  const auto is_wanted = [&](Word address) { return address - addresses.offset < addresses.size; };
  const auto record_relocated = [&](Word address) {
    if (is_wanted(address)) found.relocated.push_back(address);
    limits::kDeviceImages.enforce(found.into.size() + found.relocated.size());
  };
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& relocation) {
    if (relocation.symbol == 0 && is_wanted(relocation.addend) && is_relative(relocation, image))
      found.into.push_back({relocation.address, relocation.addend, {relocation.addend_offset()}});
    record_relocated(relocation.address);
    return true;
  });
  std::ranges::sort(found.into, {}, &Pointer::address);

  const auto word_at = [&](Word offset) { return load(reader.read({offset, 8}), 0, 8); };
  // Some linkers write the addend into the word as well.
  for (Pointer& pointer : found.into) {
    const Word offset = image.mapped_at(pointer.address).offset;
    if (word_at(offset) == pointer.target) pointer.offsets.push_back(offset);
  }
  const auto check_word = [&](Word address) {
    const Word offset = image.mapped_at(address).offset;
    if (const Word target = word_at(offset); is_wanted(target)) found.into.push_back({address, target, {offset}});
    record_relocated(address);
  };
  for_each_packed_relocation(*content.open(), image, check_word);
  for_each_relocation(*content.open(), image, DT_REL, [&](const Relocation& relocation) {
    if (is_relative(relocation, image)) check_word(relocation.address);
    return true;
  });
  if (image.header.type == ET_EXEC) {
    for (Word at = 0; at + 8 <= table.range().size; at += 8) check_word(table.address + at);
  }
  std::ranges::sort(found.into, {}, &Pointer::address);
  return found;
}

namespace {

void for_each_relocated_symbol(Reader& reader, const Image& image, const std::function<void(Word symbol)>& visit) {
  for (const Word tag : {Word{DT_RELA}, Word{DT_REL}, Word{DT_JMPREL}}) {
    for_each_relocation(reader, image, tag, [&](const Relocation& relocation) {
      visit(relocation.symbol);
      return true;
    });
  }
}

}  // namespace

std::set<std::string> unreferenced_imports(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  std::map<Word, Word> undefined;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
    if (symbol.section == SHN_UNDEF) undefined[index] = symbol.name;
  });
  for_each_relocated_symbol(*reader, image, [&](Word symbol) { undefined.erase(symbol); });
  std::set<std::string> names;
  for (const auto& [index, name] : undefined) names.emplace(string_at(strings, name));
  return names;
}

bool looks_up_symbol(const Content& content, std::string_view name) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  std::set<Word> indexes;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
    if (string_at(strings, symbol.name) == name) indexes.insert(index);
  });
  bool is_looked_up = false;
  for_each_relocated_symbol(*reader, image,
                            [&](Word symbol) { is_looked_up = is_looked_up || indexes.contains(symbol); });
  return is_looked_up;
}

}  // namespace wheelfix::elf
