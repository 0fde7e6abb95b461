#include "wheelfix/elf/idle_imports.hpp"

#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

std::set<std::string> idle_imports(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  std::map<Word, Word> undefined;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
    if (symbol.section == SHN_UNDEF) undefined[index] = symbol.name;
  });
  for (const Word tag : {Word{DT_RELA}, Word{DT_REL}, Word{DT_JMPREL}}) {
    for_each_relocation(*reader, image, tag, [&](const Relocation& it) {
      undefined.erase(it.symbol);
      return true;
    });
  }
  std::set<std::string> names;
  for (const auto& [index, name] : undefined) names.emplace(string_at(strings, name));
  return names;
}

}  // namespace wheelfix::elf
