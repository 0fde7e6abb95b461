#include "wheelfix/elf/relocations.hpp"

#include <map>

#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {
namespace {

unsigned type_bits(Format format) { return format.wide ? 32 : 8; }

Range table_of(const Image& image, Word tag, Word size_tag) {
  const Word size = image.tag(size_tag).value_or(0);
  if (size == 0) return {};
  const Range room = image.mapped_at(image.tag(tag).value_or(0));
  if (size > room.size) throw damaged("its relocations run past the end of their segment");
  return {room.offset, size};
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
  // An even entry is an address. An odd one is a bitmap of the 63 words that come next.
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

}  // namespace wheelfix::elf
