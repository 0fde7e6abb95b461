// The CUDA runtime finds each fatbin through a wrapper in `.nvFatBinSegment`, which holds a pointer to it. A fatbin can
// therefore move if that pointer is updated. The first fatbin never moves, and nor does one that host code refers to
// directly (see uses.hpp). If any other has no wrapper, the section is not in nvcc's layout, and nothing moves.
#include "wheelfix/gpu/rewriting.hpp"

#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/shorten.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::gpu {
namespace {

using elf::Word;

/// The old and new position of a container, relative to the start of its section.
struct Move {
  Range from;
  Word to = 0;
  bool named = false;
};
/// Moves, keyed by `from.offset`.
using Moves = std::map<Word, Move>;

Moves plan_moves(const DeviceCode& code, const elf::Section& section) {
  const Word align = std::clamp<Word>(section.align, 8, 4096);
  Moves moves;
  Word end = 0;
  for (const Container& container : code.containers) {
    if (!section.range().holds(container.range)) continue;
    const Range from{container.range.offset - section.offset, container.range.size};
    const Word to = moves.empty() || container.named ? from.offset : std::min(from.offset, align_up(end, align));
    moves[from.offset] = {from, to, container.named};
    end = to + from.size;
  }
  return moves;
}

Word size_after(const Moves& moves) { return moves.rbegin()->second.to + moves.rbegin()->second.from.size; }

/// Returns the wrappers' pointers to the containers that can move. Throws a refusal if such a container has no pointer,
/// or if the section has other references.
std::vector<elf::Pointer> pointers_to(const Content& content, const elf::Image& image, const elf::Section& section,
                                      const Moves& moves) {
  const std::optional<std::size_t> index = image.section_index(".nvFatBinSegment");
  const elf::Section wrappers = index ? image.sections[*index] : elf::Section{};
  const elf::Pointers found = elf::find_pointers(content, image, {section.address, section.size}, wrappers);
  const auto is_in_referenced = [&](Word address) {
    const auto following = moves.upper_bound(address - section.address);
    if (following == moves.begin()) return false;
    const Move& move = std::prev(following)->second;
    return move.named && address - section.address < move.from.end();
  };
  if (!std::ranges::all_of(found.relocated, is_in_referenced))
    throw refusal_error("a relocation modifies the section that contains the fatbins");
  std::vector<elf::Pointer> pointers;
  std::set<Word> wrapped{moves.begin()->first};
  for (const elf::Pointer& pointer : found.into) {
    if (is_in_referenced(pointer.target)) continue;
    if (!moves.contains(pointer.target - section.address))
      throw refusal_error("a pointer into the section does not point to the start of a fatbin");
    wrapped.insert(pointer.target - section.address);
    pointers.push_back(pointer);
  }
  for (const auto& [start, move] : moves) {
    if (!move.named && !wrapped.contains(start)) throw refusal_error("no relocation points to one of the fatbins");
  }
  return pointers;
}

/// Updates the local symbol of each moved container. Only debuggers and disassemblers read these symbols.
void move_symbols(const Content& content, const elf::Image& image, std::size_t index, const Moves& moves,
                  Patches& patches) {
  const auto table = std::ranges::find(image.sections, Word{SHT_SYMTAB}, &elf::Section::type);
  if (table == image.sections.end()) return;
  const Word base = image.sections[index].address;
  const Word entry = elf::size_of<elf::Symbol>(image.format);
  elf::for_each_symbol(*content.open(), image.format, table->range(), [&](Word number, elf::Symbol symbol) {
    if (symbol.section != index) return;
    const auto following = moves.upper_bound(symbol.value - base);
    if (following == moves.begin()) return;
    const auto& [from, to, named] = std::prev(following)->second;
    if (named) return;
    const Word within = std::min(symbol.value - base - from.offset, from.size);
    symbol.value = base + to + within;
    symbol.size = std::min(symbol.size, from.size - within);
    patches.write(table->offset + (number * entry), elf::encode(image.format, std::vector{symbol}));
  });
}

Content move_and_cut(const Content& content, std::size_t index, const Moves& moves, Findings& findings) {
  const elf::Image image = elf::read_image(*content.open());
  const elf::Section& section = image.sections.at(index);
  std::vector<elf::Pointer> pointers = pointers_to(content, image, section, moves);
  Patches patches(content);
  Word end = moves.begin()->first;
  for (const auto& [start, move] : moves) {
    patches.zero({section.offset + end, move.to - end});
    patches.copy(section.offset + move.to, {section.offset + start, move.from.size});
    end = move.to + move.from.size;
  }
  patches.zero({section.offset + end, section.size - end});
  for (elf::Pointer& pointer : pointers) {
    pointer.target = section.address + moves.at(pointer.target - section.address).to;
    for (const Word offset : pointer.offsets) patches.write(offset, little_endian(pointer.target));
  }
  move_symbols(content, image, index, moves, patches);
  Content shorter = elf::shorten_section(std::move(patches).apply(), index, end, findings);

  const elf::Image after = elf::read_image(*shorter.open());
  Moves final_positions;
  for (const auto& [start, move] : moves) final_positions[move.to] = {{move.to, move.from.size}, move.to, move.named};
  if (!std::ranges::equal(pointers_to(shorter, after, after.sections.at(index), final_positions), pointers, {},
                          &elf::Pointer::target, &elf::Pointer::target)) {
    throw internal_error("verification failed: the pointers to the moved fatbins are wrong");
  }
  return shorter;
}

/// Returns `code` with the offsets that apply after the containers in `section` have moved and `cut` bytes have been
/// removed from its end.
DeviceCode moved(DeviceCode code, const elf::Section& section, const Moves& moves, Word cut) {
  for (Container& container : code.containers) {
    Word shift = container.range.offset >= section.range().end() ? cut : 0;
    if (section.range().holds(container.range)) {
      const Move& move = moves.at(container.range.offset - section.offset);
      shift = move.from.offset - move.to;
    }
    container.range.offset -= shift;
    for (DeviceImage& image : container.images) image.range.offset -= shift;
  }
  return code;
}

Rewritten compact_section(const Rewritten& file, std::string_view name, Findings& findings) {
  const elf::Image image = elf::read_image(*file.content.open());
  const std::optional<std::size_t> index = image.section_index(name);
  if (!index) return file;
  const elf::Section& section = image.sections[*index];
  const Moves moves = plan_moves(file.code, section);
  if (moves.empty() || file.code.unrecognised || !elf::has_known_relocations(image)) return file;
  const Word cut = (section.size - size_after(moves)) / image.alignment() * image.alignment();
  if (cut == 0) return file;
  try {
    Findings layout_findings;
    const Content shorter = elf::keeping_payload(
        file.content, [&](const Content& elf_only) { return move_and_cut(elf_only, *index, moves, layout_findings); });
    // Making space for a program header may add more bytes than a small cut removes.
    if (shorter.size() >= file.content.size()) return file;
    extend(findings, layout_findings);
    return {shorter, moved(file.code, section, moves, cut)};
  } catch (const Error& error) {
    if (error.failure() != Failure::refused) throw;
    Finding& finding = findings.emplace_back(
        warning(Rule::device_code,
                fmt::format("cannot shrink the file, so {} of freed space is filled with zeros", format_size(cut)),
                "to save the space on disk, rebuild the file with only the GPU code that you need"));
    finding.with_note(error.what()).cause = fmt::format("zero-filled: {}", error.what());
    extend(finding.notes, error.notes());
    return file;
  }
}

}  // namespace

Rewritten compact(const Rewritten& file, Findings& findings) {
  Rewritten compacted = compact_section(file, ".nv_fatbin", findings);
  if (std::ranges::none_of(compacted.code.containers, &Container::relocatable)) return compacted;
  return compact_section(compacted, "__nv_relfatbin", findings);
}

}  // namespace wheelfix::gpu
