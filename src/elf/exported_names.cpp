#include "wheelfix/elf/exported_names.hpp"

#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

Strings exported_names(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  Strings names;
  Word total = 0;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word, const Symbol& symbol) {
    // The absolute ones are the names of versions.
    if (symbol.section == SHN_UNDEF || symbol.section == SHN_ABS || ELF64_ST_BIND(symbol.info) != STB_GLOBAL) return;
    total += names.emplace_back(string_at(strings, symbol.name)).size();
    limits::kElfTable.enforce(total);
  });
  return names;
}

}  // namespace wheelfix::elf
