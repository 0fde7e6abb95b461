#include "wheelfix/elf/edit.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "elf/corrupt.hpp"
#include "elf/layout.hpp"
#include "elf/rename_symbols.hpp"
#include "elf/strings.hpp"
#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/read_back.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {
namespace {

// Packagers often change an RPATH to hide the old one, which may name a private directory, so its bytes are erased.

bool is_rpath_entry(const Dynamic& entry) { return entry.tag == DT_RPATH || entry.tag == DT_RUNPATH; }

/// Calls `visit` with the offset of every dynamic string in use, other than DT_RPATH and DT_RUNPATH.
void for_each_non_rpath_string(Reader& reader, const Image& image, const Tables& tables,
                               const std::function<void(Word)>& visit) {
  const std::vector<Word> tags{DT_NEEDED, DT_SONAME, DT_AUXILIARY, DT_FILTER, DT_AUDIT, DT_DEPAUDIT, DT_CONFIG};
  for (const Dynamic& entry : image.dynamic) {
    if (contains(tags, entry.tag)) visit(entry.value);
  }
  for_each_symbol(reader, image.format, tables[DT_SYMTAB], [&](Word, const Symbol& symbol) { visit(symbol.name); });
  for (const Word tag : {Word{DT_VERNEED}, Word{DT_VERDEF}}) {
    const Bytes table = read_table(reader, tables[tag]);
    for (const Word at : version_name_fields(table, tag, image.format)) visit(load(table, at, 4, image.format.order));
  }
}

/// Returns the string table ranges that only DT_RPATH and DT_RUNPATH use. Linkers merge string suffixes, so another
/// string may be the tail of a path, or a path the tail of another string.
std::vector<Range> unshared_rpath_bytes(Reader& reader, const Image& image, const Tables& tables,
                                        const StringTable& strings) {
  struct Path {
    Word whole_start;  ///< start of the longest string that has this path as its tail
    Range unshared;
  };
  std::vector<Path> paths;
  for (const Dynamic& entry : image.dynamic) {
    if (!is_rpath_entry(entry) || strings.at(entry.value).empty()) continue;
    const std::size_t before = as_text(strings.bytes()).rfind('\0', entry.value);
    paths.push_back(
        {before == std::string_view::npos ? 0 : before + 1, {entry.value, strings.at(entry.value).size() + 1}});
  }
  if (paths.empty()) return {};
  for_each_non_rpath_string(reader, image, tables, [&](Word offset) {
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

// Symbol versions must stay consistent with DT_NEEDED. If a version requirement names a library that is not loaded,
// ld.so aborts on an assertion.

constexpr Word kRecordSize = 16;

struct VersionNeedTable {
  Bytes table;
  Word count = 0;
  std::set<Word> dropped_indexes;
};

/// Rebuilds the DT_VERNEED table without gaps, so that it is never longer than the original.
VersionNeedTable rewrite_version_needs(const Bytes& old, Format format, StringTable& strings, const Changes& changes,
                                       const Strings& removed) {
  VersionNeedTable needs;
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
  if (needs.table.size() > old.size()) throw corrupt_elf("invalid DT_VERNEED table: entries overlap");
  return needs;
}

void update_version_headers(Image& image, const VersionNeedTable& needs) {
  image.set_tag(DT_VERNEEDNUM, needs.count == 0 ? std::nullopt : std::optional(needs.count));
  if (needs.count == 0) image.set_tag(DT_VERNEED, std::nullopt);
  // glibc dereferences a null pointer if a file has DT_VERSYM but neither DT_VERNEED nor DT_VERDEF.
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

/// Renames and drops version requirements in place, and updates `image` to match. `removed` lists the libraries that
/// are no longer in DT_NEEDED.
Content edit_versions(const Content& content, Image& image, const Tables& tables, StringTable& strings,
                      const Changes& changes, const Strings& removed) {
  const Format format = image.format;
  const auto reader = content.open();
  Patches patches(content);
  VersionNeedTable needs;
  if (tables[DT_VERNEED].size != 0 && !(removed.empty() && changes.renamed.empty())) {
    const Bytes old = read_table(*reader, tables[DT_VERNEED]);
    needs = rewrite_version_needs(old, format, strings, changes, removed);
    if (!needs.dropped_indexes.empty()) update_version_headers(image, needs);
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

/// Returns the names of each OS ABI. The first name is the one that is printed.
const std::map<std::uint8_t, Strings>& os_abis() {
  static const std::map<std::uint8_t, Strings> kNames{{0, {"System V", "system-v", "sysv"}},
                                                      {1, {"HP-UX"}},
                                                      {2, {"NetBSD"}},
                                                      {3, {"Linux", "gnu"}},
                                                      {4, {"GNU Hurd", "gnu-hurd", "hurd"}},
                                                      {6, {"Solaris"}},
                                                      {7, {"AIX"}},
                                                      {8, {"IRIX"}},
                                                      {9, {"FreeBSD"}},
                                                      {10, {"Tru64"}},
                                                      {12, {"OpenBSD"}},
                                                      {13, {"OpenVMS"}}};
  return kNames;
}

}  // namespace

std::string name_of_os_abi(std::uint8_t code) {
  return os_abis().contains(code) ? os_abis().at(code).front() : fmt::format("0x{:02X}", code);
}

std::uint8_t parse_os_abi(const std::string& name) {
  for (const auto& [code, names] : os_abis()) {
    if (contains(names, lower(trim(name))) || lower(names.front()) == lower(trim(name))) return code;
  }
  throw usage_error("unknown OS ABI `{}`", name).with_hint("for a file that must load on Linux, use `sysv` or `linux`");
}

namespace {

bool changes_rpath(const Linkage& before, const Linkage& after) {
  return before.rpath != after.rpath || before.runpath != after.runpath;
}

/// Erases the old RPATH and RUNPATH strings. If the new path fits in one of them it is written there, where `intern`
/// later finds it.
Content replace_rpaths(const Content& content, const std::vector<Range>& old, const std::string& path, Range table,
                       StringTable& strings) {
  for (const Range range : old) strings.overwrite(range, "");
  const auto large_enough = std::ranges::find_if(old, [&](Range range) { return range.size > path.size(); });
  if (large_enough != old.end()) strings.overwrite(*large_enough, path);
  Content replaced = content;
  for (const Range range : old) {
    const ByteView bytes = slice(strings.bytes(), range);
    Patches patches(replaced);
    patches.write(table.offset + range.offset, Bytes(bytes.begin(), bytes.end()));
    replaced = std::move(patches).apply();
  }
  return replaced;
}

/// Erases the paths from the stale copy that a moved string table leaves behind, since no later edit could find them
/// there.
Content without_stale_rpaths(const Content& content, const std::vector<Range>& paths, Range old_table) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  if (image.mapped_at(image.tag(DT_STRTAB).value_or(0)).offset == old_table.offset) return content;
  Content erased = content;
  for (const Range path : paths) {
    const Range stale{old_table.offset + path.offset, path.size};
    if (stale.overlaps(image.segment_table())) continue;
    Patches patches(erased);
    patches.zero(stale);
    erased = std::move(patches).apply();
  }
  return erased;
}

/// Removes the directory from the base version definition, which repeats the SONAME that the library was linked with.
Content with_short_base_version(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes versions = read_table(*reader, tables[DT_VERDEF]);
  const std::endian order = image.format.order;
  if (versions.empty() || (load(versions, 2, 2, order) & VER_FLG_BASE) == 0) return content;
  const Word name_field = load(versions, 12, 4, order);
  const Word name = load(versions, name_field, 4, order);
  const std::string path(string_at(read_table(*reader, tables[DT_STRTAB]), name));
  Patches patches(content);
  const auto put = [&](Word offset, Word value) {
    Bytes word(4);
    store(word, 0, 4, value, order);
    patches.write(tables[DT_VERDEF].offset + offset, word);
  };
  put(8, sysv_hash(base_name(path)));
  put(name_field, name + path.size() - base_name(path).size());
  return std::move(patches).apply();
}

/// Erases the directory part of each DT_NEEDED entry or SONAME that an edit has removed or replaced. This must run
/// last, because a new entry may share the old string's file name.
Content without_old_directories(const Content& content, const Linkage& before, Range old_table) {
  Strings paths = before.needed;
  paths.push_back(before.soname.value_or(""));
  std::erase_if(paths, [](const std::string& name) { return !has(name, "/"); });
  if (paths.empty()) return content;
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes strings = read_table(*reader, tables[DT_STRTAB]);
  std::set<Word> used;
  for_each_non_rpath_string(*reader, image, tables, [&](Word offset) { used.insert(offset); });
  for (const Dynamic& entry : image.dynamic) {
    if (is_rpath_entry(entry)) used.insert(entry.value);
  }
  Content erased = content;
  for (const std::string& path : paths) {
    const std::size_t start = as_text(strings).find('\0' + path + '\0') + 1;
    const Word size = path.rfind('/') + 1;
    if (const auto user = used.lower_bound(start); start == 0 || (user != used.end() && *user < start + size)) continue;
    // A string table that has moved leaves a copy behind.
    for (const Word table : std::set{tables[DT_STRTAB].offset, old_table.offset}) {
      const Range whole{table + start, path.size()};
      if (!whole.fits(content.size()) || as_text(reader->read(whole)) != path) continue;
      Patches patches(erased);
      patches.zero({whole.offset, size});
      erased = std::move(patches).apply();
    }
  }
  return erased;
}

void set_needed(Image& image, StringTable& strings, const Strings& names) {
  std::map<std::string, Word> known;
  for (const Dynamic& entry : image.dynamic) {
    if (entry.tag == DT_NEEDED) known[strings.at(entry.value)] = entry.value;
  }
  std::vector<Dynamic> entries;
  for (const std::string& name : names)
    entries.push_back({DT_NEEDED, known.contains(name) ? known[name] : strings.intern(name)});
  const auto first = std::ranges::find(image.dynamic, Word{DT_NEEDED}, &Dynamic::tag);
  const auto position = first == image.dynamic.end() ? 0 : first - image.dynamic.begin();
  image.set_tag(DT_NEEDED, std::nullopt);
  image.dynamic.insert(image.dynamic.begin() + position, entries.begin(), entries.end());
}

void set_tags(Image& image, StringTable& strings, const Linkage& before, const Linkage& after) {
  if (after.needed != before.needed) set_needed(image, strings, after.needed);
  for (const auto& [tag, field] :
       {std::pair{Word{DT_SONAME}, &Linkage::soname}, {DT_RPATH, &Linkage::rpath}, {DT_RUNPATH, &Linkage::runpath}}) {
    const std::optional<std::string>& text = after.*field;
    // Both path tags are set again if either changes, because the string of the unchanged one may have been erased.
    if (text != before.*field || (tag != DT_SONAME && changes_rpath(before, after)))
      image.set_tag(tag, text ? std::optional(strings.intern(*text)) : std::nullopt);
  }
  if (after.no_default_lib != before.no_default_lib)
    image.set_tag(DT_FLAGS_1, image.tag(DT_FLAGS_1).value_or(0) ^ DF_1_NODEFLIB);
}

void set_stack(Image& image, Stack stack) {
  if (image.segment(PT_GNU_STACK) == nullptr)
    image.segments.push_back({.type = PT_GNU_STACK, .flags = PF_R | PF_W, .align = 16});
  for (Segment& segment : image.segments) {
    if (segment.type == PT_GNU_STACK)
      segment.flags = (segment.flags & ~Word{PF_X}) | (stack == Stack::executable ? PF_X : 0);
  }
}

void require_editable(const ElfInfo& elf_info, const Changes& changes) {
  constexpr const char* kSkipFileHint =
      "leave this file out of the edit; in a wheel or a directory, select files with `--only`";
  const Linkage& wanted = changes.linkage;
  Linkage rest = wanted;
  rest.stack = elf_info.linkage.stack;
  if (!elf_info.dynamic && (rest != elf_info.linkage || changes.add_debug_tag || !changes.renamed_symbols.empty()))
    throw refusal_error("cannot edit the dynamic section: the file is not dynamically linked").with_hint(kSkipFileHint);
  if (elf_info.machine.code == EM_MIPS)
    throw refusal_error("cannot edit MIPS files")
        .with_note("on MIPS, the values of some dynamic entries depend on their position")
        .with_hint("use patchelf for this file");
  if (wanted.interpreter && !elf_info.linkage.interpreter)
    throw refusal_error("cannot set the interpreter: the file has no PT_INTERP segment")
        .with_note("a shared library normally has no interpreter")
        .with_hint("use `--set-interpreter` only on dynamically linked executables");
  if (elf_info.exports.provides("_rtld_global") && (wanted.rpath || wanted.runpath || !wanted.needed.empty())) {
    throw refusal_error("cannot add an RPATH, RUNPATH or DT_NEEDED entry to the dynamic loader (ld.so)")
        .with_hint(kSkipFileHint);
  }
}

Content patch(const Content& content, const ElfInfo& elf_info, const Changes& changes, Findings& findings) {
  const Linkage& before = elf_info.linkage;
  const Linkage& after = changes.linkage;
  const auto reader = content.open();
  const Image original = read_image(*reader);
  const Tables tables(*reader, original);
  StringTable strings(*reader, tables[DT_STRTAB]);
  Strings removed = before.needed;
  std::erase_if(removed,
                [&](const auto& name) { return contains(after.needed, name) || changes.renamed.contains(name); });

  Image wanted = original;
  const Range table = tables[DT_STRTAB];
  const std::vector<Range> paths = unshared_rpath_bytes(*reader, original, tables, strings);
  Content patched = content;
  if (changes_rpath(before, after)) patched = replace_rpaths(patched, paths, after.search_path(), table, strings);
  patched = edit_versions(patched, wanted, tables, strings, changes, removed);
  patched = rename_symbols(patched, original, tables, strings, changes.renamed_symbols);
  set_tags(wanted, strings, before, after);
  if (changes.os_abi) wanted.identification[EI_OSABI] = *changes.os_abi;
  if (changes.add_debug_tag && !wanted.tag(DT_DEBUG)) wanted.set_tag(DT_DEBUG, 0);
  if (after.stack != before.stack) set_stack(wanted, after.stack);
  const Growth growth{strings.added(), after.interpreter == before.interpreter ? std::nullopt : after.interpreter,
                      changes.page_size, elf_info.program};
  Content result = lay_out(patched, original, std::move(wanted), tables, growth, findings);
  if (after.soname != before.soname && has(before.soname.value_or(""), "/")) result = with_short_base_version(result);
  result = without_old_directories(result, before, table);
  // A string table at the end of the file was in a trailer, whose space has been reused, so no stale copy remains.
  if (paths.empty() || is_at_end_of_file(table, original)) return result;
  return without_stale_rpaths(result, paths, table);
}

}  // namespace

Edited edit(const Content& content, const ElfInfoPtr& elf_info, const Changes& changes) {
  const Linkage& before = elf_info->linkage;
  const Linkage& after = changes.linkage;
  if (after == before && changes.has_only_linkage()) return {content, elf_info};
  require_editable(*elf_info, changes);

  Edited edited;
  edited.content =
      keeping_payload(content, [&](const Content& image) { return patch(image, *elf_info, changes, edited.findings); });
  if (edited.content.is(content)) return {content, elf_info};
  edited.elf_info = read_back(edited.content, after, content, *elf_info);
  return edited;
}

}  // namespace wheelfix::elf
