// Prunes cuBLASLt's `.cask_resource` section. The section is a sequence of items, each of which a relocation points to:
// fatbins, with the library's own tables between them. There are no wrappers, so the library may depend on more about a
// fatbin than its header. The fatbins are therefore emptied all together or not at all: on a GPU that none of them
// supports, none is ever loaded.
#include "wheelfix/gpu/rewriting.hpp"

#include "gpu/containers.hpp"
#include "gpu/uses.hpp"
#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/shorten.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::gpu {
namespace {

using elf::Word;

constexpr std::string_view kSection = ".cask_resource";

struct Item {
  Range range;   ///< file range, up to the next item
  Word cut = 0;  ///< bytes to remove: the size of a fatbin's images
  Word to = 0;   ///< new offset, relative to the start of the section
};
/// Items, keyed by address.
using Items = std::map<Word, Item>;

/// Returns the section's items, or an empty map if any fatbin is wanted or cannot be emptied.
Items find_items(const Content& content, const elf::Section& section, const std::vector<elf::Pointer>& pointers,
                 const ArchList& wanted) {
  Items items{{section.address, {}}};
  for (const elf::Pointer& pointer : pointers) items[pointer.target];
  BufferedReader reader(content);
  Budget budget(content);
  Word size = 0;
  for (auto it = items.begin(); it != items.end(); ++it) {
    const Word end = std::next(it) == items.end() ? section.address + section.size : std::next(it)->first;
    Item& item = it->second = {{it->first - section.address + section.offset, end - it->first}, 0, size};
    if (const std::optional<Container> container = read_fatbin(reader, item.range, budget)) {
      item.cut = container->range.size - kFatbinHeaderSize;
      const bool keeps_alignment = item.cut % std::max<Word>(section.align, 1) == 0;
      if (!container->prunable || !keeps_alignment || contains(images_to_keep(*container, wanted), true)) return {};
    }
    size += item.range.size - item.cut;
  }
  return items;
}

/// Returns true if a pointer to the end of the section could instead refer to the next section. SystemTap's
/// `.stapsdt.base` is ignored, since it is only an anchor for notes.
bool has_ambiguous_end(const elf::Image& image, const elf::Section& section,
                       const std::vector<elf::Pointer>& pointers) {
  const Word end = section.address + section.size;
  const auto next = std::ranges::find(image.sections, end, &elf::Section::address);
  return next != image.sections.end() && image.section_names[next - image.sections.begin()] != ".stapsdt.base" &&
         std::ranges::count(pointers, end, &elf::Pointer::target) != 0;
}

Content compact_items(const Content& content, const ArchList& wanted, Findings& findings) {
  const elf::Image image = elf::read_image(*content.open());
  const std::size_t index = image.section_index(kSection).value_or(0);
  const elf::Section& section = image.sections.at(index);
  const elf::Pointers pointers = elf::find_pointers(content, image, {section.address, section.size + 1}, {});
  if (!pointers.relocated.empty() || has_ambiguous_end(image, section, pointers.into)) return content;
  const Items items = find_items(content, section, pointers.into, wanted);
  if (items.empty()) return content;
  const Item& last = items.rbegin()->second;
  const Word size = last.to + last.range.size - last.cut;
  if (section.size - size < image.alignment() || is_referenced_by_code(content, image, section)) return content;

  Patches patches(content);
  for (const auto& [address, item] : items) {
    const Word to = section.offset + item.to;
    const Word header = item.cut == 0 ? 0 : kFatbinHeaderSize;
    if (header != 0) {
      patches.copy(to, {item.range.offset, 8});
      patches.write(to + 8, little_endian(0));
    }
    patches.copy(to + header, {item.range.offset + header + item.cut, item.range.size - header - item.cut});
  }
  patches.zero({section.offset + size, section.size - size});
  for (const elf::Pointer& pointer : pointers.into) {
    for (const Word offset : pointer.offsets)
      patches.write(offset, little_endian(section.address + items.at(pointer.target).to));
  }
  return elf::shorten_section(std::move(patches).apply(), index, size, findings);
}

}  // namespace

Content empty_resources(const Content& content, const ArchList& wanted, Findings& findings) {
  const elf::Image image = elf::read_image(*content.open());
  const std::optional<std::size_t> index = image.section_index(kSection);
  if (!index || image.header.type != ET_DYN || !elf::has_known_relocations(image)) return content;
  const elf::Section& section = image.sections[*index];
  const bool is_loaded = (section.flags & SHF_ALLOC) != 0 && Range{section.address, section.size}.fits(~Word{0} - 1);
  if (!is_loaded || section.range().size == 0 || !section.range().fits(content.size())) return content;
  try {
    Findings layout_findings;
    Content shorter = elf::keeping_payload(
        content, [&](const Content& elf_only) { return compact_items(elf_only, wanted, layout_findings); });
    if (shorter.size() >= content.size()) return content;
    extend(findings, layout_findings);
    return shorter;
  } catch (const Error& error) {
    if (error.failure() != Failure::refused) throw;
    Finding& finding = findings.emplace_back(
        warning(Rule::device_code, fmt::format("cannot prune the GPU code in section `{}`", kSection)));
    finding.with_note(error.what()).cause = fmt::format("{}: {}", kSection, error.what());
    extend(finding.notes, error.notes());
    return content;
  }
}

}  // namespace wheelfix::gpu
