#include "wheelfix/elf/old_path.hpp"

namespace wheelfix::elf {
namespace {

bool is_path(const Dynamic& entry) { return entry.tag == DT_RPATH || entry.tag == DT_RUNPATH; }

/// Calls `visit` with the offset of every string but the paths.
void for_each_other_string(Reader& reader, const Image& image, const Tables& tables,
                           const std::function<void(Word)>& visit) {
  const std::vector<Word> tags{DT_NEEDED, DT_SONAME, DT_AUXILIARY, DT_FILTER, DT_AUDIT, DT_DEPAUDIT, DT_CONFIG};
  for (const Dynamic& entry : image.dynamic) {
    if (contains(tags, entry.tag)) visit(entry.value);
  }
  for_each_symbol(reader, image.format, tables[DT_SYMTAB], [&](Word, const Symbol& symbol) { visit(symbol.name); });
  for (const Word tag : {Word{DT_VERNEED}, Word{DT_VERDEF}}) {
    const Bytes table = read_table(reader, tables[tag]);
    if (table.empty()) continue;
    for (const VersionRecord& record : walk_versions(table, tag, image.format)) {
      if (tag == DT_VERNEED) visit(load(table, record.offset + 4, 4, image.format.order));
      for (const Word at : record.auxiliaries)
        visit(load(table, at + (tag == DT_VERNEED ? 8 : 0), 4, image.format.order));
    }
  }
}

}  // namespace

std::vector<Range> bytes_of_paths(Reader& reader, const Image& image, const Tables& tables,
                                  const StringTable& strings) {
  struct Path {
    Word whole_start;  ///< of the longest string that ends as this one does
    Range unshared;
  };
  std::vector<Path> paths;
  for (const Dynamic& entry : image.dynamic) {
    if (!is_path(entry) || strings.at(entry.value).empty()) continue;
    const std::size_t before = as_text(strings.bytes()).rfind('\0', entry.value);
    paths.push_back(
        {before == std::string_view::npos ? 0 : before + 1, {entry.value, strings.at(entry.value).size() + 1}});
  }
  if (paths.empty()) return {};
  for_each_other_string(reader, image, tables, [&](Word offset) {
    for (auto& [whole_start, unshared] : paths) {
      if (offset >= whole_start && offset < unshared.end()) unshared.size = offset - std::min(offset, unshared.offset);
    }
  });
  std::vector<Range> ranges;
  for (const Path& path : paths) {
    if (path.unshared.size != 0) ranges.push_back(path.unshared);
  }
  return ranges;
}

}  // namespace wheelfix::elf
