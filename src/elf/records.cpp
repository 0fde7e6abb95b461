#include "wheelfix/elf/records.hpp"

namespace wheelfix::elf {

Fields<Header> fields(Format format, const Header& /*kind*/) {
  using H = Header;
  const unsigned word = format.word();
  return {{&H::type, 2},      {&H::machine, 2}, {&H::version, 4}, {&H::entry, word},  {&H::phoff, word},
          {&H::shoff, word},  {&H::flags, 4},   {&H::ehsize, 2},  {&H::phentsize, 2}, {&H::phnum, 2},
          {&H::shentsize, 2}, {&H::shnum, 2},   {&H::shstrndx, 2}};
}

Fields<Segment> fields(Format format, const Segment& /*kind*/) {
  using S = Segment;
  const unsigned word = format.word();
  Fields<S> layout{{&S::type, 4},         {&S::offset, word},      {&S::address, word}, {&S::physical, word},
                   {&S::file_size, word}, {&S::memory_size, word}, {&S::align, word}};
  layout.insert(layout.begin() + (format.wide ? 1 : 6), {&S::flags, 4});
  return layout;
}

Fields<Section> fields(Format format, const Section& /*kind*/) {
  using S = Section;
  const unsigned word = format.word();
  return {{&S::name, 4},    {&S::type, 4}, {&S::flags, word}, {&S::address, word}, {&S::offset, word},
          {&S::size, word}, {&S::link, 4}, {&S::info, 4},     {&S::align, word},   {&S::entry_size, word}};
}

Fields<Dynamic> fields(Format format, const Dynamic& /*kind*/) {
  return {{&Dynamic::tag, format.word()}, {&Dynamic::value, format.word()}};
}

Fields<Symbol> fields(Format format, const Symbol& /*kind*/) {
  using S = Symbol;
  if (format.wide)
    return {{&S::name, 4}, {&S::info, 1}, {&S::other, 1}, {&S::section, 2}, {&S::value, 8}, {&S::size, 8}};
  return {{&S::name, 4}, {&S::value, 4}, {&S::size, 4}, {&S::info, 1}, {&S::other, 1}, {&S::section, 2}};
}

}  // namespace wheelfix::elf
