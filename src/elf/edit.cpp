#include "wheelfix/elf/edit.hpp"

#include <algorithm>

#include "wheelfix/elf/layout.hpp"
#include "wheelfix/elf/old_path.hpp"
#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/read_back.hpp"
#include "wheelfix/elf/rename_symbols.hpp"
#include "wheelfix/elf/versions.hpp"

namespace wheelfix::elf {
namespace {

bool changes_path(const Linkage& before, const Linkage& after) {
  return before.rpath != after.rpath || before.runpath != after.runpath;
}

/// Erases the old paths, and puts the new one in their place if it fits, where `intern` then finds it.
Content replace_paths(const Content& content, const std::vector<Range>& old, const std::string& path, Range table,
                      StringTable& strings) {
  for (const Range range : old) strings.overwrite(range, "");
  const auto roomy = std::ranges::find_if(old, [&](Range it) { return it.size > path.size(); });
  if (roomy != old.end()) strings.overwrite(*roomy, path);
  Content replaced = content;
  for (const Range range : old) {
    const ByteView bytes = slice(strings.bytes(), range);
    Patches patches(replaced);
    patches.write(table.offset + range.offset, Bytes(bytes.begin(), bytes.end()));
    replaced = std::move(patches).apply();
  }
  return replaced;
}

/// A string table that has moved leaves a copy behind, in which no later edit could find the path to erase it.
Content without_stale_paths(const Content& content, const std::vector<Range>& paths, Range old_table) {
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
    // An old path may have been erased under a tag that keeps its text.
    if (text != before.*field || (tag != DT_SONAME && changes_path(before, after)))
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

void require_editable(const Facts& facts, const Changes& changes) {
  const Linkage& wanted = changes.linkage;
  Linkage rest = wanted;
  rest.stack = facts.linkage.stack;
  if (!facts.dynamic && (rest != facts.linkage || changes.add_debug_tag || !changes.renamed_symbols.empty()))
    throw refused("it is not dynamically linked");
  if (facts.machine.code == EM_MIPS)
    throw refused("MIPS files cannot be edited: their dynamic entries depend on their position");
  if (wanted.interpreter && !facts.linkage.interpreter) throw refused("it is a library, and has no interpreter to set");
  if (facts.exports.provides("_rtld_global") && (wanted.rpath || wanted.runpath || !wanted.needed.empty())) {
    throw refused("it is the dynamic loader, which cannot have a search path or a dependency");
  }
}

Content patch(const Content& content, const Facts& facts, const Changes& changes, Findings& findings) {
  const Linkage& before = facts.linkage;
  const Linkage& after = changes.linkage;
  const auto reader = content.open();
  const Image original = read_image(*reader);
  const Tables tables(*reader, original);
  StringTable strings(read_table(*reader, tables[DT_STRTAB]));
  Strings removed = before.needed;
  std::erase_if(removed,
                [&](const auto& name) { return contains(after.needed, name) || changes.renamed.contains(name); });

  Image wanted = original;
  const Range table = tables[DT_STRTAB];
  const std::vector<Range> paths = bytes_of_paths(*reader, original, tables, strings);
  Content patched = content;
  if (changes_path(before, after)) patched = replace_paths(patched, paths, after.search_path(), table, strings);
  patched = edit_versions(patched, wanted, tables, strings, changes, removed);
  patched = rename_symbols(patched, original, tables, strings, changes.renamed_symbols);
  set_tags(wanted, strings, before, after);
  if (changes.os_abi) wanted.identification[EI_OSABI] = *changes.os_abi;
  if (changes.add_debug_tag && !wanted.tag(DT_DEBUG)) wanted.set_tag(DT_DEBUG, 0);
  if (after.stack != before.stack) set_stack(wanted, after.stack);
  const Growth growth{strings.added(), after.interpreter == before.interpreter ? std::nullopt : after.interpreter,
                      changes.page_size, facts.program};
  Content result = lay_out(patched, original, std::move(wanted), tables, growth, findings);
  // At the end of the file, the strings were in a trailer, whose room has been used again.
  if (paths.empty() || comes_last(table, original)) return result;
  return without_stale_paths(result, paths, table);
}

}  // namespace

Edited edit(const Content& content, const FactsPtr& facts, const Changes& changes) {
  const Linkage& before = facts->linkage;
  const Linkage& after = changes.linkage;
  if (after == before && changes.has_only_linkage()) return {content, facts};
  require_editable(*facts, changes);

  Edited edited;
  edited.content =
      keeping_payload(content, [&](const Content& image) { return patch(image, *facts, changes, edited.findings); });
  if (edited.content.is(content)) return {content, facts};
  edited.facts = read_back(edited.content, after, content, *facts);
  return edited;
}

}  // namespace wheelfix::elf
