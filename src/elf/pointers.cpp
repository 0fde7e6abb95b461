#include "wheelfix/elf/pointers.hpp"

#include <algorithm>
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

Pointers find_pointers(const Content& content, const Image& image, Range addresses, const Section& table) {
  BufferedReader reader(content);
  Pointers found;
  const auto is_wanted = [&](Word address) { return address - addresses.offset < addresses.size; };
  const auto note_place = [&](Word address) {
    if (is_wanted(address)) found.relocated.push_back(address);
    limits::kDeviceImages.enforce(found.into.size() + found.relocated.size());
  };
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& it) {
    if (it.symbol == 0 && is_wanted(it.addend) && is_relative(it, image))
      found.into.push_back({it.address, it.addend, {it.addend_offset()}});
    note_place(it.address);
    return true;
  });
  std::ranges::sort(found.into, {}, &Pointer::address);

  const auto word_at = [&](Word offset) { return load(reader.read({offset, 8}), 0, 8); };
  // Some linkers write the addend into the word as well.
  for (Pointer& pointer : found.into) {
    const Word offset = image.mapped_at(pointer.address).offset;
    if (word_at(offset) == pointer.target) pointer.offsets.push_back(offset);
  }
  const auto look_at = [&](Word address) {
    const Word offset = image.mapped_at(address).offset;
    if (const Word target = word_at(offset); is_wanted(target)) found.into.push_back({address, target, {offset}});
    note_place(address);
  };
  for_each_packed_relocation(*content.open(), image, look_at);
  for_each_relocation(*content.open(), image, DT_REL, [&](const Relocation& it) {
    if (is_relative(it, image)) look_at(it.address);
    return true;
  });
  if (image.header.type == ET_EXEC) {
    for (Word at = 0; at + 8 <= table.range().size; at += 8) look_at(table.address + at);
  }
  std::ranges::sort(found.into, {}, &Pointer::address);
  return found;
}

}  // namespace wheelfix::elf
