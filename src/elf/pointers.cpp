#include "wheelfix/elf/pointers.hpp"

#include <algorithm>

#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/buffered.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

bool lies_in(Word address, const Section& section) { return address - section.address < section.size; }

bool has_dynamic_symbol_in(Reader& reader, const Image& image, const Section& section) {
  bool found = false;
  for_each_symbol(reader, image.format, Tables(reader, image)[DT_SYMTAB], [&](Word, const Symbol& symbol) {
    found = found ||
            (symbol.section != SHN_UNDEF && ELF64_ST_TYPE(symbol.info) != STT_TLS && lies_in(symbol.value, section));
  });
  return found;
}

}  // namespace

std::optional<std::vector<Pointer>> find_pointers(const Content& content, const Image& image, const Section& section,
                                                  const Section& table) {
  BufferedReader reader(content);
  if (!has_known_relocations(image) || has_dynamic_symbol_in(reader, image, section)) return std::nullopt;
  std::vector<Pointer> pointers;
  bool can_follow = true;
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& it) {
    const bool points_there = it.symbol == 0 && lies_in(it.addend, section);
    if (points_there && is_relative(it, image)) pointers.push_back({it.address, it.addend, {it.addend_offset()}});
    limits::kDeviceImages.enforce(pointers.size());
    can_follow = !lies_in(it.address, section);
    return can_follow;
  });
  std::ranges::sort(pointers, {}, &Pointer::address);

  const auto word_at = [&](Word offset) { return load(reader.read({offset, 8}), 0, 8); };
  // Some linkers write the addend into the word as well.
  for (Pointer& pointer : pointers) {
    const Word offset = image.mapped_at(pointer.address).offset;
    if (word_at(offset) == pointer.target) pointer.offsets.push_back(offset);
  }
  const auto look_at = [&](Word address) {
    const Word offset = image.mapped_at(address).offset;
    if (const Word target = word_at(offset); lies_in(target, section)) pointers.push_back({address, target, {offset}});
    limits::kDeviceImages.enforce(pointers.size());
    can_follow = can_follow && !lies_in(address, section);
  };
  for_each_packed_relocation(*content.open(), image, look_at);
  if (image.header.type == ET_EXEC) {
    for (Word at = 0; at + 8 <= table.range().size; at += 8) look_at(table.address + at);
  }
  if (!can_follow) return std::nullopt;
  std::ranges::sort(pointers, {}, &Pointer::address);
  return pointers;
}

bool may_point_at(const Content& content, const Image& image, const std::set<Word>& addresses, const Section& table) {
  if (addresses.empty()) return false;
  const auto reader = content.open();
  bool found = false;
  for (const Section& section : image.sections) {
    const bool is_data = section.type == SHT_PROGBITS && (section.flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
    if (!is_data || section.range() == table.range() || lies_in(*addresses.begin(), section)) continue;
    reader->stream(section.range(), [&](ByteView piece) {
      for (Word at = 0; at + 8 <= piece.size(); at += 8) found = found || addresses.contains(load(piece, at, 8));
    });
  }
  return found;
}

}  // namespace wheelfix::elf
