#include "wheelfix/elf/forwarder.hpp"

#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/strings.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

constexpr Word kSegmentCount = 3;
constexpr Word kStringSection = 1;
constexpr Word kSymbolSection = 2;

Bytes identification_for(const Facts& like) {
  Bytes bytes(EI_NIDENT);
  std::ranges::copy(std::string_view(ELFMAG), bytes.begin());
  bytes[EI_CLASS] = like.machine.format.wide ? ELFCLASS64 : ELFCLASS32;
  bytes[EI_DATA] = like.machine.format.order == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  bytes[EI_VERSION] = EV_CURRENT;
  return bytes;
}

/// One bucket and one word of filter, both empty.
Bytes empty_hash_table(Format format) {
  Bytes table(16 + format.word() + 4);
  for (const Word field : {0, 4, 8}) store(table, field, 4, 1, format.order);
  return table;
}

}  // namespace

Bytes make_forwarder(const Facts& like, const Linkage& linkage) {
  const Format format = like.machine.format;
  const Word header_size = EI_NIDENT + size_of<Header>(format);
  Image image{identification_for(like), format};
  image.sections.emplace_back();
  Bytes file(header_size + (kSegmentCount * size_of<Segment>(format)));
  StringTable section_names(Bytes(1));
  // Everything is loaded at an address equal to its offset.
  const auto add_section = [&](const std::string& name, Section section, ByteView bytes) {
    file.resize(align_up(file.size(), 8));
    section.name = section_names.intern(name);
    section.offset = file.size();
    section.address = section.flags == 0 ? 0 : section.offset;
    section.size = bytes.size();
    section.align = format.word();
    append(file, bytes);
    return image.sections.emplace_back(section).range();
  };

  StringTable strings(Bytes(1));
  for (const std::string& name : linkage.needed) image.dynamic.push_back({DT_NEEDED, strings.intern(name)});
  if (linkage.soname) image.set_tag(DT_SONAME, strings.intern(*linkage.soname));
  if (linkage.runpath) image.set_tag(DT_RUNPATH, strings.intern(*linkage.runpath));
  const Word symbol_size = size_of<Symbol>(format);
  image.set_tag(DT_STRTAB, add_section(".dynstr", {.type = SHT_STRTAB, .flags = SHF_ALLOC}, strings.bytes()).offset);
  image.set_tag(DT_STRSZ, strings.bytes().size());
  const Section symbols{
      .type = SHT_DYNSYM, .flags = SHF_ALLOC, .link = kStringSection, .info = 1, .entry_size = symbol_size};
  image.set_tag(DT_SYMTAB, add_section(".dynsym", symbols, Bytes(symbol_size)).offset);
  image.set_tag(DT_SYMENT, symbol_size);
  const Section hash{.type = SHT_GNU_HASH, .flags = SHF_ALLOC, .link = kSymbolSection};
  image.set_tag(DT_GNU_HASH, add_section(".gnu.hash", hash, empty_hash_table(format)).offset);
  image.dynamic.push_back({DT_NULL, 0});
  const Section dynamic{.type = SHT_DYNAMIC,
                        .flags = SHF_ALLOC | SHF_WRITE,
                        .link = kStringSection,
                        .entry_size = size_of<Dynamic>(format)};
  const Range table = add_section(".dynamic", dynamic, encode(format, image.dynamic));

  section_names.intern(".shstrtab");
  add_section(".shstrtab", {.type = SHT_STRTAB}, section_names.bytes());
  file.resize(align_up(file.size(), 8));
  image.header = {.type = ET_DYN,
                  .machine = like.machine.code,
                  .version = EV_CURRENT,
                  .phoff = header_size,
                  .shoff = file.size(),
                  .flags = like.flags,
                  .ehsize = header_size,
                  .phentsize = size_of<Segment>(format),
                  .phnum = kSegmentCount,
                  .shentsize = size_of<Section>(format),
                  .shnum = image.sections.size(),
                  .shstrndx = image.sections.size() - 1};
  append(file, encode(format, image.sections));
  Bytes front = image.encode_header();
  append(front, encode<Segment>(format, {{PT_LOAD, PF_R | PF_W, 0, 0, 0, table.end(), table.end(), 64 * kKiB},
                                         {PT_DYNAMIC, PF_R | PF_W, table.offset, table.offset, table.offset, table.size,
                                          table.size, 8},
                                         {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}}));
  std::ranges::copy(front, file.begin());
  return file;
}

}  // namespace wheelfix::elf
