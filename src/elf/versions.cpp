#include "wheelfix/elf/versions.hpp"

#include <set>

namespace wheelfix::elf {
namespace {

constexpr Word kRecordSize = 16;

struct Needs {
  Bytes table;
  Word count = 0;
  std::set<Word> dropped_indexes;
};

/// Writes the table afresh, without gaps, so that it is never longer than it was.
Needs rewrite_needs(const Bytes& old, Format format, StringTable& strings, const Changes& changes,
                    const Strings& removed) {
  Needs needs;
  const auto put = [&](Word at, Word value) { store(needs.table, at, 4, value, format.order); };
  Word previous = 0;
  for (const VersionRecord& record : walk_versions(old, DT_VERNEED, format)) {
    const std::string file = strings.at(load(old, record.offset + 4, 4, format.order));
    if (contains(removed, file)) {
      for (const Word at : record.auxiliaries)
        needs.dropped_indexes.insert(load(old, at + 6, 2, format.order) & 0x7FFFU);
      continue;
    }
    const Word start = needs.table.size();
    if (needs.count++ != 0) put(previous + 12, start - previous);
    previous = start;
    append(needs.table, slice(old, {record.offset, kRecordSize}));
    if (changes.renamed.contains(file)) put(start + 4, strings.intern(changes.renamed.at(file)));
    put(start + 8, kRecordSize);
    put(start + 12, 0);
    for (const Word at : record.auxiliaries) {
      append(needs.table, slice(old, {at, kRecordSize}));
      put(needs.table.size() - 4, at == record.auxiliaries.back() ? 0 : kRecordSize);
    }
  }
  if (needs.table.size() > old.size()) throw damaged("its version needs overlap one another");
  return needs;
}

void describe_needs(Image& image, const Needs& needs) {
  image.set_tag(DT_VERNEEDNUM, needs.count == 0 ? std::nullopt : std::optional(needs.count));
  if (needs.count == 0) image.set_tag(DT_VERNEED, std::nullopt);
  // Given symbol versions and no table to look them up in, glibc follows a null pointer.
  const bool unversioned = needs.count == 0 && !image.tag(DT_VERDEF);
  if (unversioned) image.set_tag(DT_VERSYM, std::nullopt);
  for (Section& section : image.sections) {
    if (section.type == SHT_GNU_verneed) {
      section.size = needs.table.size();
      section.info = needs.count;
    }
    if ((section.type == SHT_GNU_verneed && needs.count == 0) || (section.type == SHT_GNU_versym && unversioned)) {
      section.type = SHT_PROGBITS;
      section.name = section.link = section.entry_size = 0;
    }
  }
}

}  // namespace

Content edit_versions(const Content& content, Image& image, const Tables& tables, StringTable& strings,
                      const Changes& changes, const Strings& removed) {
  const Format format = image.format;
  const auto reader = content.open();
  Patches patches(content);
  Needs needs;
  if (tables[DT_VERNEED].size != 0 && !(removed.empty() && changes.renamed.empty())) {
    const Bytes old = read_table(*reader, tables[DT_VERNEED]);
    needs = rewrite_needs(old, format, strings, changes, removed);
    if (!needs.dropped_indexes.empty()) describe_needs(image, needs);
    patches.update(tables[DT_VERNEED].offset, old, needs.table);
  }
  if (needs.dropped_indexes.empty() && changes.unversioned.empty()) return std::move(patches).apply();

  const Bytes old = read_table(*reader, tables[DT_VERSYM]);
  const auto symbols =
      decode<Symbol>(format, changes.unversioned.empty() ? Bytes{} : read_table(*reader, tables[DT_SYMTAB]));
  Bytes versions = old;
  for (Word i = 0; i < old.size() / 2; ++i) {
    const Word index = load(old, 2 * i, 2, format.order) & 0x7FFFU;
    const bool named = i < symbols.size() && ELF64_ST_BIND(symbols[i].info) != STB_LOCAL &&
                       contains(changes.unversioned, strings.at(symbols[i].name));
    if (index > VER_NDX_GLOBAL && (named || needs.dropped_indexes.contains(index))) {
      store(versions, 2 * i, 2, VER_NDX_GLOBAL, format.order);
    }
  }
  patches.update(tables[DT_VERSYM].offset, old, versions);
  return std::move(patches).apply();
}

}  // namespace wheelfix::elf
