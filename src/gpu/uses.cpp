#include "gpu/uses.hpp"

#include <algorithm>
#include <array>
#include "wheelfix/elf/code_references.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::gpu {
namespace {

using elf::Word;

struct SectionPair {
  std::string_view section;
  std::string_view wrappers;
};
constexpr std::array kSectionPairs{SectionPair{".nv_fatbin", ".nvFatBinSegment"},
                                   SectionPair{"__nv_relfatbin", ".nvFatBinSegment"},
                                   SectionPair{".hip_fatbin", ".hipFatBinSegment"}};

elf::Section section_named(const elf::Image& image, std::string_view name) {
  const std::optional<std::size_t> index = image.section_index(name);
  return index ? image.sections[*index] : elf::Section{};
}

/// A container and its address range in memory.
struct Loaded {
  Container* container;
  Range addresses;
};

/// Returns the loaded containers, sorted by address. Returns nullopt if they overlap in memory, or if any container is
/// outside the known sections.
std::optional<std::vector<Loaded>> loaded_containers(const elf::Image& image, DeviceCode& code) {
  std::vector<Loaded> loaded;
  std::size_t found = 0;
  for (const SectionPair& pair : kSectionPairs) {
    const elf::Section section = section_named(image, pair.section);
    if (!Range{section.address, section.size}.fits(~Word{0})) return std::nullopt;
    for (Container& container : code.containers) {
      if (!section.range().holds(container.range)) continue;
      ++found;
      const Range addresses{container.range.offset - section.offset + section.address, container.range.size};
      if ((section.flags & SHF_ALLOC) != 0) loaded.push_back({&container, addresses});
    }
  }
  std::ranges::sort(loaded, {}, [](const Loaded& entry) { return entry.addresses.offset; });
  const auto overlap = [](const Loaded& a, const Loaded& b) { return a.addresses.overlaps(b.addresses); };
  if (found != code.containers.size() || std::ranges::adjacent_find(loaded, overlap) != loaded.end())
    return std::nullopt;
  return loaded;
}

void mark_exported(const Content& content, const elf::Image& image, elf::RelocationTargets& targets) {
  const auto reader = content.open();
  const elf::Tables tables(*reader, image);
  std::vector<elf::Symbol> symbols;
  elf::for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word, const elf::Symbol& symbol) {
    if (symbol.section != SHN_UNDEF && ELF64_ST_TYPE(symbol.info) != STT_TLS && targets.holds(symbol.value))
      symbols.push_back(symbol);
  });
  if (symbols.empty()) return;
  const Bytes names = elf::read_table(*reader, tables[DT_STRTAB]);
  std::ranges::sort(symbols, {}, &elf::Symbol::value);
  Word done = 0;
  for (const elf::Symbol& symbol : symbols) {
    // Clang exports the symbol through which its own wrapper finds the bundle, so that symbol is not a direct use.
    if (as_text(names).substr(std::min<Word>(symbol.name, names.size())).starts_with("__hip_fatbin")) continue;
    const Word start = std::max(done, symbol.value);
    done = std::max(done, symbol.value + std::clamp<Word>(symbol.size, 1, targets.hull().end() - symbol.value));
    if (done > start) targets.mark(start, done - start);
  }
}

/// Marks the targets of pointers outside the wrappers, and any target that is relocated. Returns the addresses that
/// wrappers point to.
std::set<Word> mark_pointed_at(const Content& content, const elf::Image& image, elf::RelocationTargets& targets) {
  std::set<Word> wrapped;
  for (const SectionPair& pair : kSectionPairs) {
    const elf::Section section = section_named(image, pair.section);
    if (section.size == 0) continue;
    const elf::Section wrappers = section_named(image, pair.wrappers);
    const elf::Pointers pointers = elf::find_pointers(content, image, {section.address, section.size}, wrappers);
    for (const Word address : pointers.relocated) targets.mark(address, 8);
    for (const elf::Pointer& pointer : pointers.into) {
      if (pointer.address - wrappers.address < wrappers.size && targets.starts_at(pointer.target)) {
        wrapped.insert(pointer.target);
      } else {
        targets.mark(pointer.target);
      }
    }
  }
  return wrapped;
}

void set_referenced(Container& container) {
  container.named = true;
  container.prunable = false;
}

}  // namespace

bool is_referenced_by_code(const Content& content, const elf::Image& image, const elf::Section& section) {
  elf::RelocationTargets targets({{section.address, section.size}});
  mark_exported(content, image, targets);
  elf::mark_code_references(content, image, {section.range()}, targets);
  return targets.is_marked(0);
}

void mark_referenced_containers(const Content& content, DeviceCode& code) {
  if (code.containers.empty()) return;
  const elf::Image image = elf::read_image(*content.open());
  const std::optional<std::vector<Loaded>> loaded = loaded_containers(image, code);
  if (!loaded || !elf::has_known_relocations(image)) {
    std::ranges::for_each(code.containers, set_referenced);
    return;
  }
  if (loaded->empty()) return;
  std::vector<Range> addresses;
  for (const Loaded& entry : *loaded) addresses.push_back(entry.addresses);
  elf::RelocationTargets targets(addresses);
  mark_exported(content, image, targets);
  const std::set<Word> wrapped = mark_pointed_at(content, image, targets);
  std::vector<Range> understood;
  for (const SectionPair& pair : kSectionPairs) {
    understood.push_back(section_named(image, pair.section).range());
    understood.push_back(section_named(image, pair.wrappers).range());
  }
  elf::mark_code_references(content, image, understood, targets);

  bool named = false;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    // Code with a reference to one container can step to the next, and may be the only user of one that has no wrapper.
    named = targets.is_marked(i) || (named && !wrapped.contains(addresses[i].offset));
    if (named) set_referenced(*(*loaded)[i].container);
  }
}

}  // namespace wheelfix::gpu
