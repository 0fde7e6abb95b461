#include "wheelfix/elf/relocations.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {
namespace {

constexpr Word kEntrySize = sizeof(Elf64_Rela);
constexpr Word kBatch = 2048 * kEntrySize;

Range table_of(const Image& image, Word tag, Word size_tag) {
  const Word size = image.tag(size_tag).value_or(0);
  if (size == 0) return {};
  const Range room = image.mapped_at(image.tag(tag).value_or(0));
  if (size > room.size) throw damaged("its relocations run past the end of their segment");
  return {room.offset, size};
}

}  // namespace

bool has_known_relocations(const Image& image) {
  return image.format == Format{} && (image.header.machine == EM_X86_64 || image.header.machine == EM_AARCH64);
}

bool is_relative(const Relocation& relocation, const Image& image) {
  return relocation.type == (image.header.machine == EM_X86_64 ? Word{R_X86_64_RELATIVE} : Word{R_AARCH64_RELATIVE});
}

void for_each_relocation(Reader& reader, const Image& image, const std::function<bool(const Relocation&)>& visit) {
  const Range table = table_of(image, DT_RELA, DT_RELASZ);
  for (Word start = table.offset; start < table.end(); start += kBatch) {
    const Bytes batch = reader.read({start, std::min(kBatch, table.end() - start)});
    for (Word at = 0; at + kEntrySize <= batch.size(); at += kEntrySize) {
      if (!visit({start + at, load(batch, at, 8), load(batch, at + 8, 4), load(batch, at + 12, 4),
                  load(batch, at + 16, 8)}))
        return;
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
