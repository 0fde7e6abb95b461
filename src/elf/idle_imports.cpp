#include "wheelfix/elf/idle_imports.hpp"

#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {
namespace {

void for_each_sought(Reader& reader, const Image& image, const std::function<void(Word symbol)>& visit) {
  for (const Word tag : {Word{DT_RELA}, Word{DT_REL}, Word{DT_JMPREL}}) {
    for_each_relocation(reader, image, tag, [&](const Relocation& it) {
      visit(it.symbol);
      return true;
    });
  }
}

}  // namespace

std::set<std::string> idle_imports(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  std::map<Word, Word> undefined;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
    if (symbol.section == SHN_UNDEF) undefined[index] = symbol.name;
  });
  for_each_sought(*reader, image, [&](Word symbol) { undefined.erase(symbol); });
  std::set<std::string> names;
  for (const auto& [index, name] : undefined) names.emplace(string_at(strings, name));
  return names;
}

bool seeks_symbol(const Content& content, std::string_view name) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  std::set<Word> indexes;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
    if (string_at(strings, symbol.name) == name) indexes.insert(index);
  });
  bool is_sought = false;
  for_each_sought(*reader, image, [&](Word symbol) { is_sought = is_sought || indexes.contains(symbol); });
  return is_sought;
}

}  // namespace wheelfix::elf
