#include "wheelfix/elf/edit.hpp"

#include <algorithm>

#include "wheelfix/elf/layout.hpp"
#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/second_opinion.hpp"
#include "wheelfix/elf/versions.hpp"

namespace wheelfix::elf {
namespace {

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
    if (text != before.*field) image.set_tag(tag, text ? std::optional(strings.intern(*text)) : std::nullopt);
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

void require_editable(const Facts& facts, const Linkage& wanted) {
  Linkage rest = wanted;
  rest.stack = facts.linkage.stack;
  if (!facts.dynamic && rest != facts.linkage) throw refused("it is not dynamically linked");
  if (facts.machine.code == EM_MIPS)
    throw refused("MIPS files cannot be edited: their dynamic entries depend on their position");
  if (wanted.interpreter && !facts.linkage.interpreter) throw refused("it is a library, and has no interpreter to set");
  if (facts.exports.provides("_rtld_global") && (wanted.rpath || wanted.runpath || !wanted.needed.empty())) {
    throw refused("it is the dynamic loader, which cannot have a search path or a dependency");
  }
}

Content patch(const Content& content, const Facts& facts, const Changes& changes, Notes& notes) {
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
  const Content versioned = edit_versions(content, wanted, tables, strings, changes, removed);
  set_tags(wanted, strings, before, after);
  if (after.stack != before.stack) set_stack(wanted, after.stack);
  const Growth growth{strings.added(), after.interpreter == before.interpreter ? std::nullopt : after.interpreter,
                      changes.page_size, facts.program};
  return lay_out(versioned, original, std::move(wanted), tables, growth, notes);
}

}  // namespace

Edited edit(const Content& content, const FactsPtr& facts, const Changes& changes) {
  const Linkage& before = facts->linkage;
  const Linkage& after = changes.linkage;
  if (after == before && changes.unversioned.empty()) return {content, facts};
  require_editable(*facts, after);

  Edited edited;
  edited.content =
      keeping_payload(content, [&](const Content& image) { return patch(image, *facts, changes, edited.notes); });
  edited.facts = read_facts(edited.content);
  const Facts* result = edited.facts.get();
  const auto orphaned = [&](const VersionNeed& need) {
    return contains(before.needed, need.file) && !contains(after.needed, need.file);
  };
  if (result == nullptr || result->linkage != after || result->faults.size() > facts->faults.size() ||
      result->imports.size() != facts->imports.size() || result->exports.size() != facts->exports.size() ||
      std::ranges::any_of(result->version_needs, orphaned)) {
    throw internal_fault("the edited file did not read back as it was meant to");
  }
  require_lief_agrees(content, *facts, edited.content, *result);
  return edited;
}

}  // namespace wheelfix::elf
