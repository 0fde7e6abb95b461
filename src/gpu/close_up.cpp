// The CUDA runtime finds each fat binary through a wrapper in `.nvFatBinSegment`, which holds a pointer to it. So a
// container can move if that pointer follows. Code could also reach one by its distance, which leaves no trace in the
// file. nvcc's code never does, so we move containers only where the section looks just as nvcc leaves it: a wrapper
// points at each of them, and no pointer leads anywhere else in the section. The first container never moves, and
// needs no wrapper.
#include "wheelfix/gpu/close_up.hpp"

#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/pointers.hpp"
#include "wheelfix/elf/shorten.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::gpu {
namespace {

using elf::Word;

/// Where a container lies and is to lie, counted from the start of its section.
struct Move {
  Range from;
  Word to = 0;
};
/// By `from.offset`.
using Moves = std::map<Word, Move>;

std::optional<std::size_t> index_of(const elf::Image& image, std::string_view name) {
  const auto found = std::ranges::find(image.section_names, name);
  if (found == image.section_names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - image.section_names.begin());
}

Moves plan_moves(const DeviceCode& code, const elf::Section& section) {
  const Word align = std::clamp<Word>(section.align, 8, 4096);
  Moves moves;
  Word end = 0;
  for (const Container& container : code.containers) {
    if (!section.range().holds(container.range)) continue;
    const Range from{container.range.offset - section.offset, container.range.size};
    const Word to = moves.empty() ? from.offset : std::min(from.offset, align_up(end, align));
    moves[from.offset] = {from, to};
    end = to + from.size;
  }
  return moves;
}

Word size_after(const Moves& moves) { return moves.rbegin()->second.to + moves.rbegin()->second.from.size; }

/// Refuses unless they account for the containers.
std::vector<elf::Pointer> pointers_to(const Content& content, const elf::Image& image, const elf::Section& section,
                                      const Moves& moves) {
  const std::optional<std::size_t> index = index_of(image, ".nvFatBinSegment");
  const elf::Section wrappers = index ? image.sections[*index] : elf::Section{};
  const auto pointers = elf::find_pointers(content, image, section, wrappers);
  if (!pointers) throw refused("its containers are reached in a way that cannot follow them");
  std::set<Word> wrapped{moves.begin()->first};
  for (const elf::Pointer& pointer : *pointers) {
    const Word target = pointer.target - section.address;
    if (!moves.contains(target)) throw refused("it has a pointer into the middle of a container");
    if (pointer.address - wrappers.address < wrappers.size) wrapped.insert(target);
  }
  if (wrapped.size() != moves.size()) throw refused("its relocations do not account for all of its containers");
  std::set<Word> moving;
  for (const auto& [start, move] : moves) {
    if (move.to != start) moving.insert(section.address + start);
  }
  if (image.header.type == ET_EXEC && elf::may_point_at(content, image, moving, wrappers))
    throw refused("its data may point at a container, and has no relocations to tell");
  return *pointers;
}

/// Each container has a local symbol, which only debuggers and disassemblers read.
void move_symbols(const Content& content, const elf::Image& image, std::size_t index, const Moves& moves,
                  Patches& patches) {
  const auto table = std::ranges::find(image.sections, Word{SHT_SYMTAB}, &elf::Section::type);
  if (table == image.sections.end()) return;
  const Word base = image.sections[index].address;
  const Word entry = elf::size_of<elf::Symbol>(image.format);
  elf::for_each_symbol(*content.open(), image.format, table->range(), [&](Word number, elf::Symbol symbol) {
    if (symbol.section != index) return;
    const auto behind = moves.upper_bound(symbol.value - base);
    if (behind == moves.begin()) return;
    const auto& [from, to] = std::prev(behind)->second;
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
  Moves arrived;
  for (const auto& [start, move] : moves) arrived[move.to] = {{move.to, move.from.size}, move.to};
  if (!std::ranges::equal(pointers_to(shorter, after, after.sections.at(index), arrived), pointers, {},
                          &elf::Pointer::target, &elf::Pointer::target)) {
    throw internal_fault("the pointers to device code did not read back as they were meant to");
  }
  return shorter;
}

/// Where the containers lie once those of `section` have moved, and what is behind it has come `cut` bytes closer.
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

Rewritten close_up_section(const Rewritten& file, std::string_view name, Findings& findings) {
  const elf::Image image = elf::read_image(*file.content.open());
  const std::optional<std::size_t> index = index_of(image, name);
  if (!index) return file;
  const elf::Section& section = image.sections[*index];
  const Moves moves = plan_moves(file.code, section);
  if (moves.empty() || file.code.unrecognised) return file;
  const Word cut = (section.size - size_after(moves)) / image.alignment() * image.alignment();
  if (cut == 0) return file;
  try {
    Findings of_layout;
    const Content shorter = elf::keeping_payload(
        file.content, [&](const Content& bare) { return move_and_cut(bare, *index, moves, of_layout); });
    // Making room for a program header may cost more than a small cut gains.
    if (shorter.size() >= file.content.size()) return file;
    extend(findings, of_layout);
    return {shorter, moved(file.code, section, moves, cut)};
  } catch (const Error& error) {
    if (error.failure() != Failure::refused) throw;
    findings.push_back(warning(Rule::device_code, fmt::format("it keeps its length, with {} of zeros, since {}",
                                                              format_size(cut), error.what())));
    return file;
  }
}

}  // namespace

Rewritten close_up(const Rewritten& file, Findings& findings) {
  return close_up_section(close_up_section(file, ".nv_fatbin", findings), "__nv_relfatbin", findings);
}

}  // namespace wheelfix::gpu
