#include "wheelfix/elf/header_space.hpp"

#include <algorithm>

namespace wheelfix::elf {
namespace {

std::vector<Block> movable_blocks(const Image& image, const Tables& tables) {
  std::vector<Block> blocks;
  for (const Segment& segment : image.segments) {
    if ((segment.type == PT_INTERP || segment.type == PT_NOTE) && segment.range().fits(image.size)) {
      blocks.push_back({segment.range(), segment.address, std::clamp<Word>(std::bit_floor(segment.align), 1, 64)});
    }
  }
  for (const auto& [tag, range] : tables.all()) {
    Block& block = blocks.emplace_back(Block{range, image.tag(tag).value_or(0), 8, tag});
    for (const Section& section : image.sections) {
      if (section.offset == range.offset && tag != DT_STRTAB)
        block.range.size = std::max(block.range.size, section.range().size);
    }
  }
  std::erase_if(blocks, [](const Block& block) { return block.range.size == 0; });
  std::ranges::stable_sort(blocks, {}, [](const Block& block) { return block.range.offset; });
  return blocks;
}

/// With no section headers to say what is free, the blocks must follow one another with only padding between.
bool tiles(Reader& reader, const std::vector<Block>& blocks, Range wanted) {
  Word at = wanted.offset;
  for (const Block& block : blocks) {
    if (at >= wanted.end() || block.range.end() <= at) continue;
    const Range gap{at, block.range.offset - std::min(at, block.range.offset)};
    if (gap.size >= 16 || reader.read(gap) != Bytes(gap.size)) return false;
    at = block.range.end();
  }
  return at >= wanted.end();
}

}  // namespace

std::optional<std::vector<Block>> blocks_in_the_way(Reader& reader, const Image& image, const Tables& tables,
                                                    Word count) {
  const Range table = image.segment_table();
  const Range grown{table.offset, count * image.header.phentsize};
  const Range wanted{table.end(), grown.size - table.size};
  const auto loads_table = [&](const Segment& it) { return it.type == PT_LOAD && it.range().holds(grown); };
  if (std::ranges::none_of(image.segments, loads_table)) return std::nullopt;

  std::vector<Block> blocks = movable_blocks(image, tables);
  if (image.sections.empty() && !tiles(reader, blocks, wanted)) return std::nullopt;
  std::erase_if(blocks, [&](const Block& block) { return !block.range.overlaps(wanted); });
  const auto stuck = [&](Range range) {
    return range.overlaps(wanted) &&
           std::ranges::none_of(blocks, [&](const Block& it) { return it.range.holds(range); });
  };
  const auto stuck_section = [&](const Section& it) { return stuck(it.range()); };
  const auto stuck_segment = [&](const Segment& it) {
    return it.type != PT_LOAD && it.type != PT_PHDR && stuck(it.range());
  };
  const auto overlap = [](const Block& a, const Block& b) { return a.range.overlaps(b.range); };
  if (std::ranges::any_of(image.sections, stuck_section) || std::ranges::any_of(image.segments, stuck_segment) ||
      std::ranges::adjacent_find(blocks, overlap) != blocks.end()) {
    return std::nullopt;
  }
  return blocks;
}

}  // namespace wheelfix::elf
