// Finds space in a linked ELF file for the data that an edit adds.
//
// Code refers to code and data by address, so neither can move. The parts that an edit makes longer (the string table,
// the dynamic section, the interpreter path) are found through a header or a tag, so they can. They move to a trailer:
// one new segment after everything else, both in the file and in memory. The string table comes last in the trailer, so
// that later edits can extend it.
//
// The trailer needs a program header, but other data immediately follows the program header table. For a typical
// library:
//
//     before   | header | 9 program headers | note | .gnu.hash | .dynsym | .dynstr | code | data | sections |
//     after    | header | 10 program headers    |  | .gnu.hash | .dynsym | unused  | code | data | sections | trailer |
//                                                                                   trailer = | note | .dynstr + new |
//
// The note was in the way of the tenth header, so it also moved. In order of preference, the trailer's header uses:
//   1. an unused (PT_NULL) header;
//   2. space freed by moving what follows the table, if that is only notes and the loader's tables;
//   3. the header of a note, which stays in the file but is no longer described by a PT_NOTE;
//   4. no new header: the last segment moves to the end of the file and becomes the trailer;
//   5. a new table inside the trailer. GNU strip corrupts such a table, so this is used only for a file without section
//      headers, which GNU strip rejects, or for one whose table has already moved from the start of the file.
//
// `Layout::run` decides what moves, chooses the new locations, updates every header and tag, and then writes patches.
#include "elf/layout.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "elf/corrupt.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

// A new segment needs a program header, and linkers leave no space for one. The table must stay at the start of the
// file, where `strip` and kernels before 5.18 expect it, so it grows in place and the tables after it are moved.

/// A range that can move, because only the headers or the dynamic section point to it.
struct Block {
  Range range;
  Word address = 0;
  Word align = 8;
  Word tag = DT_NULL;  ///< the dynamic tag that points to the block, if any
};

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

/// Returns true if the blocks cover `wanted` with only padding between them. Without section headers, that is the only
/// way to know that the range holds nothing else.
bool blocks_cover(Reader& reader, const std::vector<Block>& blocks, Range wanted) {
  Word at = wanted.offset;
  for (const Block& block : blocks) {
    if (at >= wanted.end() || block.range.end() <= at) continue;
    const Range gap{at, block.range.offset - std::min(at, block.range.offset)};
    if (gap.size >= 16 || reader.read(gap) != Bytes(gap.size)) return false;
    at = block.range.end();
  }
  return at >= wanted.end();
}

/// Returns the blocks that must move for the program header table to have `count` entries, or nullopt if code or data
/// is in the way. The section header table may also be in the way, but is not listed.
std::optional<std::vector<Block>> blocks_in_the_way(Reader& reader, const Image& image, const Tables& tables,
                                                    Word count) {
  const Range table = image.segment_table();
  const Range grown{table.offset, count * image.header.phentsize};
  const Range wanted{table.end(), grown.size - table.size};
  const auto loads_table = [&](const Segment& segment) {
    return segment.type == PT_LOAD && segment.range().holds(grown);
  };
  if (std::ranges::none_of(image.segments, loads_table)) return std::nullopt;

  std::vector<Block> blocks = movable_blocks(image, tables);
  if (image.sections.empty() && !blocks_cover(reader, blocks, wanted)) return std::nullopt;
  std::erase_if(blocks, [&](const Block& block) { return !block.range.overlaps(wanted); });
  const auto is_obstacle = [&](Range range) {
    return range.overlaps(wanted) &&
           std::ranges::none_of(blocks, [&](const Block& block) { return block.range.holds(range); });
  };
  const auto section_is_obstacle = [&](const Section& section) { return is_obstacle(section.range()); };
  const auto segment_is_obstacle = [&](const Segment& segment) {
    return segment.type != PT_LOAD && segment.type != PT_PHDR && is_obstacle(segment.range());
  };
  const auto overlap = [](const Block& a, const Block& b) { return a.range.overlaps(b.range); };
  if (std::ranges::any_of(image.sections, section_is_obstacle) ||
      std::ranges::any_of(image.segments, segment_is_obstacle) ||
      std::ranges::adjacent_find(blocks, overlap) != blocks.end()) {
    return std::nullopt;
  }
  return blocks;
}

// The last resort for a file that has no space for another program header: the segment with the highest address is
// copied to the end of the file, with its .bss written out as zeros, and can then grow. No address changes.

Segment last_segment(const Image& image) {
  std::optional<Segment> last;
  for (const Segment& segment : image.segments) {
    if (segment.type == PT_LOAD && (!last || segment.address > last->address)) last = segment;
  }
  if (!last || last->file_size > last->memory_size) throw corrupt_elf("the last PT_LOAD segment is missing or invalid");
  limits::kPadding.enforce(last->memory_size - last->file_size);
  return *last;
}

/// Returns false if the last segment contains the program headers.
bool can_move_last_segment(const Image& image) { return !last_segment(image).range().overlaps(image.segment_table()); }

/// Returns the headers as they will be once the last segment is at the end of the file. `size` is not updated.
Image with_last_segment_at_end(Image image) {
  const Segment last = last_segment(image);
  const Word start = image.size + ((last.address - image.size) % image.alignment());
  const auto is_inside = [&](Word address) { return address - last.address < last.memory_size; };
  for (Segment& segment : image.segments) {
    if (segment.memory_size == 0 || !is_inside(segment.address)) continue;
    segment.offset = start + (segment.address - last.address);
    if (segment.type == PT_LOAD) segment.file_size = segment.memory_size;
  }
  for (Section& section : image.sections) {
    if ((section.flags & SHF_ALLOC) == 0 || !is_inside(section.address)) continue;
    section.offset = start + (section.address - last.address);
    if (section.type == SHT_NOBITS && (section.flags & SHF_TLS) == 0) section.type = SHT_PROGBITS;
  }
  return image;
}

Content with_last_segment_at_end(const Content& content, const Image& image) {
  const Image moved = with_last_segment_at_end(image);
  const Range place = last_segment(moved).range();
  Patches patches(content);
  patches.copy(place.offset, last_segment(image).range());
  patches.resize(place.end());
  patches.write(moved.header.phoff, encode(moved.format, moved.segments));
  patches.write(moved.header.shoff, encode(moved.format, moved.sections));
  return std::move(patches).apply();
}

constexpr Word kSpareDynamicEntries = 8;

/// Returns true if a copy of the section name table must follow the trailer. That is needed in a non-PIE executable,
/// where patchelf aborts if it has to grow the last section.
bool needs_shstrtab_last(const Image& image) {
  return image.header.type == ET_EXEC && !image.dynamic.empty() && !image.sections.empty() &&
         image.header.shstrndx != 0 && (image.sections[image.header.shstrndx].flags & SHF_ALLOC) == 0;
}

/// A block that is being moved to the trailer.
struct Move {
  Block from;
  Word size = 0;    ///< size after the move
  Word copied = 0;  ///< how many of the old bytes are copied
  Word offset = 0;
  Word address = 0;
};

class Layout {
 public:
  Layout(const Content& content, const Image& original, Image wanted, const Tables& tables, const Growth& growth,
         Findings& findings)
      : content_(content),
        reader_(content.open()),
        original_(original),
        image_(std::move(wanted)),
        tables_(tables),
        growth_(growth),
        findings_(findings) {}

  /// Returns the patched file, or nullopt if there is no space for a program header. With `use_last_segment`, the last
  /// segment is used as the trailer.
  std::optional<Content> run(bool use_last_segment) {
    use_last_segment_ = use_last_segment;
    choose_moves();
    drop_emptied_segments();
    if (!find_header_slots()) return std::nullopt;
    if (!moves_.empty() || move_segment_table_ || move_section_table_) place_trailer();
    image_.header.phnum = image_.segments.size();
    for (const Move& move : moves_) repoint(move);
    return write();
  }

 private:
  [[nodiscard]] Block block_of(Word type, Word align) const {
    return {original_.segment(type)->range(), original_.segment(type)->address, align};
  }

  void add_move(const Block& block, Word size, Word copied) {
    const auto same = [&](const Move& move) { return move.from.range.offset == block.range.offset; };
    if (std::ranges::none_of(moves_, same)) moves_.push_back({block, size, copied});
  }

  void move_strings() {
    const Range strings = tables_[DT_STRTAB];
    add_move({strings, original_.tag(DT_STRTAB).value_or(0), 8, DT_STRTAB}, strings.size + growth_.strings.size(),
             strings.size);
  }

  void choose_moves() {
    const Word entry = size_of<Dynamic>(image_.format);
    if (!image_.dynamic.empty() && (image_.dynamic.size() + 1) * entry > original_.segment(PT_DYNAMIC)->file_size) {
      add_move(block_of(PT_DYNAMIC, 16), (image_.dynamic.size() + 1 + kSpareDynamicEntries) * entry, 0);
      writable_ = (original_.segment(PT_DYNAMIC)->flags & PF_W) != 0;  // the loader writes to the dynamic section
    }
    if (growth_.interpreter && growth_.interpreter->size() >= original_.segment(PT_INTERP)->file_size) {
      add_move(block_of(PT_INTERP, 1), growth_.interpreter->size() + 1, 0);
    }
    if (!growth_.strings.empty()) move_strings();
  }

  [[nodiscard]] Word alignment() const { return std::max(original_.alignment(), growth_.page_size); }

  [[nodiscard]] Word memory_end() const {
    Word end = 0;
    for (const Segment& segment : original_.segments) {
      if (segment.type == PT_LOAD) end = std::max(end, segment.address + segment.memory_size);
    }
    return end;
  }

  /// Returns true if the segment can grow safely: it is last in the file and in memory, and ends with the string table.
  [[nodiscard]] bool can_extend(const Segment& segment) const {
    if (segment.type != PT_LOAD || segment.file_size != segment.memory_size ||
        segment.address + segment.memory_size != memory_end()) {
      return false;
    }
    const Range strings = tables_[DT_STRTAB];
    return use_last_segment_ || ((segment.flags & PF_X) == 0 && strings.size != 0 && segment.range().holds(strings) &&
                                 strings.end() == segment.range().end() && is_at_end_of_file(strings, original_) &&
                                 segment.align >= growth_.page_size);
  }

  [[nodiscard]] bool has_trailer() const {
    return std::ranges::any_of(original_.segments, [this](const Segment& segment) { return can_extend(segment); });
  }

  /// Drops segments whose sections are all moving out, as can happen to a trailer from another tool. GNU strip corrupts
  /// a segment that has no sections.
  void drop_emptied_segments() {
    const auto moves_out = [this](const Section& section) {
      return std::ranges::any_of(moves_, [&](const Move& move) { return move.from.range.holds(section.range()); });
    };
    std::erase_if(image_.segments, [&](const Segment& segment) {
      if (segment.type != PT_LOAD || can_extend(segment) || segment.file_size != segment.memory_size ||
          segment.offset == 0 || segment.range().overlaps(original_.segment_table())) {
        return false;
      }
      std::vector<Section> inside = original_.sections;
      std::erase_if(inside, [&](const Section& section) { return !segment.range().overlaps(section.range()); });
      return !inside.empty() && std::ranges::all_of(inside, moves_out);
    });
  }

  /// Returns how many more program headers are needed than the table has space for.
  [[nodiscard]] Word missing_slots(bool with_trailer) const {
    const Word count = image_.segments.size() + (with_trailer && !has_trailer() ? 1 : 0);
    return count - std::min(count, original_.header.phnum);
  }

  /// Removes program headers of this type until the table has enough space.
  void drop_headers(Word type) {
    while (missing_slots(!moves_.empty()) != 0) {
      const auto found = std::ranges::find(image_.segments, type, &Segment::type);
      if (found == image_.segments.end()) return;
      image_.segments.erase(found);
    }
  }

  [[nodiscard]] bool table_is_after_code() const {
    return std::ranges::any_of(original_.segments, [this](const Segment& segment) {
      return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 && segment.range().end() <= original_.header.phoff;
    });
  }

  bool find_header_slots() {
    drop_headers(PT_NULL);
    if (missing_slots(!moves_.empty()) == 0) return true;

    // Moving the blocks that are in the way needs a trailer, even if nothing else does.
    const Word count = original_.header.phnum + missing_slots(true);
    if (const auto blocks = blocks_in_the_way(*reader_, original_, tables_, count)) {
      for (const Block& block : *blocks) add_move(block, block.range.size, block.range.size);
      move_section_table_ =
          original_.section_table().overlaps({original_.header.phoff, count * original_.header.phentsize});
      return true;
    }
    const auto notes = static_cast<Word>(std::ranges::count(image_.segments, Word{PT_NOTE}, &Segment::type));
    if (notes >= missing_slots(!moves_.empty())) {
      drop_headers(PT_NOTE);
      findings_.push_back(
          note(Rule::layout, "reused a PT_NOTE program header for a new segment")
              .with_note("there was no space to extend the program header table")
              .with_note(
                  "no action is needed, unless a tool reads ELF notes, such as the build ID, from the running process")
              .only_if_verbose());
      return true;
    }
    move_segment_table_ = original_.sections.empty() || table_is_after_code();
    return move_segment_table_;
  }

  /// Returns the padding to insert at `at`. If two segments start at the same offset, llvm-strip aligns only the first
  /// in the table and makes the other follow it. So the trailer must not start with bytes that an earlier header
  /// describes. `old` is the previous offset of those bytes.
  [[nodiscard]] Word leading_padding(const Segment& trailer, Word at, Word old) const {
    const auto starts_there = [&](const Segment& segment) {
      return segment.type != PT_LOAD && segment.file_size != 0 && segment.offset == old;
    };
    return at == trailer.offset && std::any_of(image_.segments.data(), &trailer, starts_there) ? 16 : 0;
  }

  void work_around_patchelf(Word trailer_end) {
    image_.sections[image_.header.shstrndx].offset = trailer_end;
    // mold gives .bss the offset 0, which makes patchelf mistake it for a table that it may move.
    for (Section& section : image_.sections) {
      if (section.type != SHT_NOBITS || section.offset != 0) continue;
      for (const Segment& segment : image_.segments) {
        if (segment.type == PT_LOAD && section.address - segment.address < segment.memory_size)
          section.offset = segment.offset + std::min(section.address - segment.address, segment.file_size);
      }
    }
  }

  /// Returns the size of the largest symbol, which is left as a gap in memory before the trailer. eu-elflint assumes
  /// that a relocation extends for the size of its symbol.
  [[nodiscard]] Word largest_symbol() const {
    Word largest = 0;
    for_each_symbol(*reader_, image_.format, tables_[DT_SYMTAB],
                    [&](Word, const Symbol& symbol) { largest = std::max(largest, symbol.size); });
    return std::min(largest, 64 * kMiB);
  }

  /// Starts a new trailer at or after `offset`.
  Segment& add_trailer(Word offset) {
    const Word align = alignment();
    const Segment* first = original_.segment(PT_LOAD);
    if (first == nullptr) throw corrupt_elf("the file has no PT_LOAD segment");
    offset = align_up(offset, 16);
    Word address = align_up(memory_end() + largest_symbol(), align) + (offset % align);
    if (move_segment_table_ && growth_.program) {
      // Kernels before 5.18 compute the table's address as its offset plus the first segment's displacement.
      const Word displacement = first->address - first->offset;
      offset = std::max(offset, align_up(memory_end(), align) - displacement);
      address = offset + displacement;
      limits::kPadding.enforce(offset - original_.size);
    }
    const auto last =
        std::ranges::find(image_.segments.rbegin(), image_.segments.rend(), Word{PT_LOAD}, &Segment::type);
    return *image_.segments.insert(last.base(), {PT_LOAD, PF_R, offset, address, address, 0, 0, align});
  }

  void place_trailer() {
    const bool extend = has_trailer();
    if (extend) move_strings();
    Word at = extend && !use_last_segment_ ? tables_[DT_STRTAB].offset : original_.size;
    const auto allocate = [&at](Word size, Word align) {
      at = align_up(at, align) + size;
      return at - size;
    };
    if (move_section_table_) image_.header.shoff = allocate(original_.section_table().size, 8);
    if (moves_.empty() && !move_segment_table_) return;

    Segment& trailer =
        extend ? *std::ranges::find_if(image_.segments, [this](const Segment& segment) { return can_extend(segment); })
               : add_trailer(at);
    at = std::max(at, trailer.offset);
    const Word displacement = trailer.address - trailer.offset;
    if (move_segment_table_) {
      const Word size = image_.segments.size() * image_.header.phentsize;
      at += leading_padding(trailer, at, original_.header.phoff);
      // glibc looks for the table in the first segment whose pages cover it, so it must not share a page with another.
      image_.header.phoff = allocate(size, std::min(alignment(), 64 * kKiB));
      for (Segment& segment : image_.segments) {
        if (segment.type != PT_PHDR) continue;
        segment.offset = image_.header.phoff;
        segment.address = segment.physical = segment.offset + displacement;
      }
    }
    std::ranges::stable_sort(
        moves_, {}, [](const Move& move) { return std::pair(move.from.tag == DT_STRTAB, move.from.range.offset); });
    if (!moves_.empty()) at += leading_padding(trailer, at, moves_.front().from.range.offset);
    for (Move& move : moves_) {
      move.offset = allocate(move.size, move.from.align);
      move.address = move.offset + displacement;
    }
    trailer.file_size = trailer.memory_size = at - trailer.offset;
    if (writable_) trailer.flags |= PF_W;
    if (needs_shstrtab_last(image_)) work_around_patchelf(at);
  }

  /// Updates every header and tag that describes the block to its new location.
  void repoint(const Move& move) {
    const Range from = move.from.range;
    const auto shift = [&](Range old, Word& offset, Word& address, Word& size) {
      if (old.size == 0 || !from.holds(old)) return false;
      offset = old.offset - from.offset + move.offset;
      address = old.offset - from.offset + move.address;
      if (move.size != from.size) size = move.size;
      return true;
    };
    for (Segment& segment : image_.segments) {
      const bool follows = segment.type == PT_INTERP || segment.type == PT_NOTE || segment.type == kPropertySegment ||
                           segment.type == PT_DYNAMIC;
      // Skip this for the string table: a segment that has just moved may now be where the strings were.
      if (!follows || move.from.tag == DT_STRTAB ||
          !shift(segment.range(), segment.offset, segment.address, segment.file_size))
        continue;
      segment.physical = segment.address;
      segment.memory_size = segment.file_size;
    }
    for (std::size_t i = 0; i < image_.sections.size(); ++i) {
      Section& section = image_.sections[i];
      if ((section.flags & SHF_ALLOC) != 0)
        shift(original_.sections[i].range(), section.offset, section.address, section.size);
    }
    if (move.from.tag != DT_NULL && image_.tag(move.from.tag)) image_.set_tag(move.from.tag, move.address);
    if (move.from.tag == DT_STRTAB) image_.set_tag(DT_STRSZ, move.size);
  }

  /// Updates symbols such as `_DYNAMIC` and `__abi_tag`, which must move with their sections.
  [[nodiscard]] Content with_symbols_moved() const {
    Patches patches(content_);
    const Format format = image_.format;
    const Word entry = size_of<Symbol>(format);
    const auto dynamic = std::ranges::find(original_.sections, Word{SHT_DYNAMIC}, &Section::type);
    for (const Word type : {Word{SHT_DYNSYM}, Word{SHT_SYMTAB}}) {
      const auto table = std::ranges::find(original_.sections, type, &Section::type);
      if (table == original_.sections.end() || moves_.empty()) continue;
      for_each_symbol(*reader_, format, table->range(), [&](Word number, Symbol symbol) {
        Word index = symbol.section;
        if (index == SHN_ABS && dynamic != original_.sections.end() && symbol.value == dynamic->address) {
          index = static_cast<Word>(dynamic - original_.sections.begin());
        }
        if (index >= image_.sections.size() || image_.sections[index].address == original_.sections[index].address)
          return;
        symbol.value += image_.sections[index].address - original_.sections[index].address;
        if (symbol.size == original_.sections[index].size) symbol.size = image_.sections[index].size;
        patches.write(table->offset + (number * entry), encode(format, std::vector{symbol}));
      });
    }
    return std::move(patches).apply();
  }

  Content write() {
    Patches moved(with_symbols_moved());
    for (const Move& move : moves_) {
      moved.copy(move.offset, {move.from.range.offset, move.copied});
      Bytes rest(move.size - move.copied);
      if (move.from.tag == DT_STRTAB) std::ranges::copy(growth_.strings, rest.begin());
      moved.write(move.offset + move.copied, std::move(rest));
    }
    if (needs_shstrtab_last(image_)) {
      const Word names = image_.header.shstrndx;
      moved.copy(image_.sections[names].offset, original_.sections[names].range());
    }
    const Content grown = std::move(moved).apply();
    const auto reader = grown.open();
    Patches patches(grown);
    const auto put = [&](Word offset, Bytes bytes, Word least_size = 0) {
      bytes.resize(std::max<Word>(bytes.size(), least_size));
      const Range range{offset, bytes.size()};
      if (!bytes.empty()) patches.update(offset, range.fits(grown.size()) ? reader->read(range) : Bytes{}, bytes);
    };
    const Format format = image_.format;
    for (Segment& segment : image_.segments) {
      if (segment.type == PT_PHDR && image_.header.phnum != original_.header.phnum) {
        segment.file_size = segment.memory_size = image_.segment_table().size;
      }
    }
    put(0, image_.encode_header());
    put(image_.header.phoff, encode(format, image_.segments));
    if (const Segment* at = image_.segment(PT_INTERP); growth_.interpreter) {
      put(at->offset, Bytes(growth_.interpreter->begin(), growth_.interpreter->end()), at->file_size);
    }
    if (const Segment* at = image_.segment(PT_DYNAMIC); !original_.dynamic.empty()) {
      const Word entries = std::max(image_.dynamic.size(), original_.dynamic.size()) + 1;
      put(at->offset, encode(format, image_.dynamic), entries * size_of<Dynamic>(format));
    }
    put(image_.header.shoff, encode(format, image_.sections));
    return std::move(patches).apply();
  }

  const Content& content_;
  std::unique_ptr<Reader> reader_;
  const Image& original_;
  Image image_;
  const Tables& tables_;
  const Growth& growth_;
  Findings& findings_;
  std::vector<Move> moves_;
  bool use_last_segment_ = false;
  bool writable_ = false;
  bool move_segment_table_ = false;
  bool move_section_table_ = false;
};

}  // namespace

bool is_at_end_of_file(Range range, const Image& image) {
  if (range.end() == image.size) return true;
  return needs_shstrtab_last(image) &&
         image.sections[image.header.shstrndx].range() == Range{range.end(), image.size - range.end()};
}

Content lay_out(const Content& content, const Image& original, Image wanted, const Tables& tables, const Growth& growth,
                Findings& findings) {
  if (auto result = Layout(content, original, wanted, tables, growth, findings).run(false)) return *result;
  // The last segment can replace a trailer, but not the second half of a segment that is being split.
  const auto loads = [](const Image& image) {
    return std::ranges::count(image.segments, Word{PT_LOAD}, &Segment::type);
  };
  if (loads(wanted) == loads(original) && can_move_last_segment(original)) {
    const Content rearranged = with_last_segment_at_end(content, original);
    const auto reader = rearranged.open();
    const Image image = read_image(*reader);
    const Tables moved_tables(*reader, image);
    Layout layout(rearranged, image, with_last_segment_at_end(std::move(wanted)), moved_tables, growth, findings);
    if (auto result = layout.run(true)) return *result;
  }
  throw refusal_error("cannot add a segment: no space for another program header")
      .with_hint("relink the file with `-Wl,--build-id`, which adds a PT_NOTE header that wheelfix can reuse");
}

}  // namespace wheelfix::elf
