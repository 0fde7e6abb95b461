#include "wheelfix/elf/strip.hpp"

#include <zlib-ng.h>

#include <algorithm>

#include "elf/corrupt.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/read_back.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

/// Assigns consecutive file offsets to sections and tables when a file is laid out again.
class Packer {
 public:
  /// The first offset is at or after `start`.
  Packer(Patches& patches, const Image& original, Word start)
      : patches_(patches), limit_(original.size + kMiB), end_(start) {}

  /// Reserves `size` bytes and returns their offset. The alignment gap before them is zeroed.
  Word allocate(Word size, Word align) {
    const Word start = align_up(end_, std::min(align, 4 * kKiB));
    patches_.zero({end_, start - end_});
    end_ = start + size;
    if (end_ > limit_) throw corrupt_elf("invalid section headers: sections overlap");
    return start;
  }
  [[nodiscard]] Word end() const { return end_; }

 private:
  Patches& patches_;
  Word limit_;  ///< sections that do not overlap cannot need much more space than the original file
  Word end_;
};

/// Returns the segment's header for a debug file. The segment keeps its address, which debuggers use for relocation,
/// but only a PT_NOTE segment keeps any bytes.
Segment without_file_bytes(Segment segment, const Image& original, const Image& image) {
  const Range old_range = segment.range();
  segment.offset = segment.align < 2 ? 0 : segment.address % segment.align;
  segment.file_size = 0;
  if (segment.type != PT_NOTE) return segment;
  for (std::size_t i = 0; i < image.sections.size(); ++i) {
    const Section& note = image.sections[i];
    if (note.type != SHT_NOTE || !old_range.holds(original.sections[i].range())) continue;
    if (segment.file_size == 0) segment.offset = note.offset;
    if (note.offset >= segment.offset) segment.file_size = note.range().end() - segment.offset;
  }
  return segment;
}

Content without_loaded_bytes(const Content& content, const Image& original) {
  Image image = original;
  Patches patches(content);
  Packer packer(patches, original, 0);
  packer.allocate(image.encode_header().size(), 1);
  image.header.phoff = packer.allocate(image.segment_table().size, image.format.word());
  for (Section& section : image.sections) {
    if (section.type == SHT_NULL) continue;
    if ((section.flags & SHF_ALLOC) != 0 && section.type != SHT_NOTE) section.type = SHT_NOBITS;
    const Range from = section.range();
    section.offset = packer.allocate(from.size, from.size == 0 ? 1 : section.align);
    if (from.size != 0) patches.copy(section.offset, from);
  }
  for (Segment& segment : image.segments) segment = without_file_bytes(segment, original, image);
  image.header.shoff = packer.allocate(image.section_table().size, image.format.word());
  patches.write(0, image.encode_header());
  patches.write(image.header.phoff, encode(image.format, image.segments));
  patches.write(image.header.shoff, encode(image.format, image.sections));
  patches.resize(packer.end());
  return std::move(patches).apply();
}

}  // namespace

DebugFile make_debug_file(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  DebugFile file{without_loaded_bytes(content, image), ""};
  if (const std::string id = hex(build_id(*reader, image)); id.size() > 2 && id.size() <= 128)
    file.path_by_build_id = fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2));
  file.content.open()->stream({0, file.content.size()},
                              [&](ByteView piece) { file.crc = zng_crc32_z(file.crc, piece.data(), piece.size()); });
  return file;
}

namespace {

constexpr const char* kLinkSection = ".gnu_debuglink";

bool is_loaded(const Section& section) { return (section.flags & SHF_ALLOC) != 0; }

/// Returns each section's index after stripping, or 0 if the section is removed.
std::vector<Word> new_indexes(const Image& image, bool drop_link) {
  std::vector<Word> indexes(image.sections.size());
  Word next = 1;
  for (std::size_t i = 1; i < indexes.size(); ++i) {
    const Section& section = image.sections[i];
    const std::string& name = image.section_names[i];
    const bool named = matches_any({".debug*", ".zdebug*", ".stab", ".stabstr", ".gdb_index", ".strtab"}, name) ||
                       (drop_link && name == kLinkSection);
    const bool symbolic = contains(std::vector<Word>{SHT_SYMTAB, SHT_SYMTAB_SHNDX, SHT_REL, SHT_RELA}, section.type);
    if (is_loaded(section) || i == image.header.shstrndx || !(named || symbolic)) indexes[i] = next++;
  }
  return indexes;
}

/// Updates the section index in each dynamic symbol.
Content renumber_symbols(const Content& content, const Image& image, const std::vector<Word>& indexes) {
  const auto table = std::ranges::find(image.sections, Word{SHT_DYNSYM}, &Section::type);
  if (table == image.sections.end()) return content;
  const Bytes old = read_table(*content.open(), table->range());
  std::vector<Symbol> symbols = decode<Symbol>(image.format, old);
  for (Symbol& symbol : symbols) {
    if (symbol.section != SHN_UNDEF && symbol.section < indexes.size()) {
      symbol.section = indexes[symbol.section] == 0 ? SHN_ABS : indexes[symbol.section];
    }
  }
  Patches patches(content);
  patches.update(table->offset, old, encode(image.format, symbols));
  return std::move(patches).apply();
}

/// A loaded range of the file, and how far it moves towards the start.
struct MovedRange {
  Range range;
  Word shift;
};

/// Returns the loaded ranges and their shifts. A trailer from an earlier edit comes after the debug data. It moves by a
/// multiple of the segment alignment, which keeps it loadable.
std::vector<MovedRange> find_loaded_ranges(const Image& image) {
  std::vector<Range> ranges{{0, image.encode_header().size()}, image.segment_table()};
  for (const Segment& segment : image.segments) ranges.push_back(segment.range());
  for (const Section& section : image.sections) {
    if (is_loaded(section)) ranges.push_back(section.range());
  }
  std::erase_if(ranges, [&](Range range) { return range.size == 0 || !range.fits(image.size); });
  std::ranges::sort(ranges, {}, &Range::offset);
  const Word align = image.alignment();
  std::vector<MovedRange> loaded{{{0, 0}, 0}};
  for (const Range& range : ranges) {
    const MovedRange last = loaded.back();
    if (range.offset > last.range.end()) {
      loaded.push_back({range, last.shift + ((range.offset - last.range.end()) / align * align)});
    } else {
      loaded.back().range.size = std::max(last.range.end(), range.end()) - last.range.offset;
    }
  }
  return loaded;
}

Bytes encode_link(const DebugLink& link, Format format) {
  Bytes bytes(link.name.begin(), link.name.end());
  bytes.resize(align_up(bytes.size() + 1, 4) + 4);
  store(bytes, bytes.size() - 4, 4, link.crc, format.order);
  return bytes;
}

/// Writes the file without the sections whose new index is 0. `link` is the contents of a `.gnu_debuglink` section to
/// add, or is empty.
Content rebuild(const Content& content, const Image& original, const std::vector<Word>& indexes, const Bytes& link) {
  Patches patches(renumber_symbols(content, original, indexes));
  const std::vector<MovedRange> loaded = find_loaded_ranges(original);
  Word end = 0;
  for (const auto& [range, shift] : loaded) {
    patches.zero({end, range.offset - shift - end});
    patches.copy(range.offset - shift, range);
    end = range.end() - shift;
  }
  const auto moved = [&](Word offset) {
    const auto after =
        std::ranges::upper_bound(loaded, offset, {}, [](const MovedRange& part) { return part.range.offset; });
    return offset - std::prev(after)->shift;
  };
  Packer packer(patches, original, end);
  const auto renumbered = [&](Word index) { return index < indexes.size() ? indexes[index] : 0; };

  Image image = original;
  image.sections = {Section{}};
  Bytes names(1);
  for (std::size_t i = 1; i < indexes.size(); ++i) {
    if (indexes[i] == 0) continue;
    Section& section = image.sections.emplace_back(original.sections[i]);
    section.name = names.size();
    append(names, as_bytes(original.section_names[i] + '\0'));
    section.link = renumbered(section.link);
    if (section.type == SHT_REL || section.type == SHT_RELA || (section.flags & SHF_INFO_LINK) != 0)
      section.info = renumbered(section.info);
    if (is_loaded(section)) {
      section.offset = moved(section.offset);
    } else if (i != original.header.shstrndx) {
      section.offset = packer.allocate(section.range().size, section.align);
      if (section.range().size != 0) patches.copy(section.offset, original.sections[i].range());
    }
  }
  if (!link.empty()) {
    image.sections.push_back({.name = names.size(),
                              .type = SHT_PROGBITS,
                              .offset = packer.allocate(link.size(), 4),
                              .size = link.size(),
                              .align = 4});
    append(names, as_bytes(std::string(kLinkSection) + '\0'));
    patches.write(image.sections.back().offset, link);
  }
  for (Segment& segment : image.segments) segment.offset = moved(segment.offset);
  image.header.phoff = moved(image.header.phoff);
  image.header.shnum = image.sections.size();
  image.header.shstrndx = renumbered(image.header.shstrndx);
  Section& name_table = image.sections[image.header.shstrndx];
  name_table.size = names.size();
  name_table.offset = packer.allocate(names.size(), 1);
  patches.write(name_table.offset, names);
  image.header.shoff = packer.allocate(image.section_table().size, image.format.word());
  patches.write(image.header.shoff, encode(image.format, image.sections));
  patches.resize(packer.end());

  Patches headers(std::move(patches).apply());
  headers.write(0, image.encode_header());
  headers.write(image.header.phoff, encode(image.format, image.segments));
  return std::move(headers).apply();
}

/// Returns true if the file has code sections without their contents, as a separate debug file does.
bool has_nobits_code(const Image& image, const ElfInfo& elf_info) {
  const auto is_nobits_code = [](const Section& section) {
    return (section.flags & SHF_EXECINSTR) != 0 && section.type == SHT_NOBITS;
  };
  return !elf_info.dynamic && std::ranges::any_of(image.sections, is_nobits_code);
}

bool can_be_stripped(const Image& image, const ElfInfo& elf_info) {
  if (has_nobits_code(image, elf_info)) return false;
  return image.header.shstrndx != 0 && std::ranges::count(new_indexes(image, false), Word{0}) > 1;
}

}  // namespace

bool is_debug_file(const Content& content, const ElfInfo& elf_info) {
  return !elf_info.dynamic && has_nobits_code(read_image(*content.open()), elf_info);
}

std::vector<Range> strippable_ranges(const Content& content, const ElfInfo& elf_info) {
  const Image image = read_image(*content.open());
  std::vector<Range> ranges;
  if (!can_be_stripped(image, elf_info)) return ranges;
  const std::vector<Word> indexes = new_indexes(image, false);
  for (std::size_t i = 1; i < indexes.size(); ++i) {
    if (indexes[i] == 0) ranges.push_back(image.sections[i].range());
  }
  return ranges;
}

Edited strip(const Content& content, const ElfInfoPtr& elf_info, const std::optional<DebugLink>& link) {
  const Image image = read_image(*content.open());
  if (!can_be_stripped(image, *elf_info)) return {content, elf_info};
  Bytes new_link;
  if (link && (elf_info->debug_bytes != 0 || !contains(image.section_names, kLinkSection)))
    new_link = encode_link(*link, image.format);
  const std::vector<Word> indexes = new_indexes(image, !new_link.empty());
  const auto without_symbols = [&](const Content& elf_only) {
    return rebuild(elf_only, read_image(*elf_only.open()), indexes, new_link);
  };
  const Content stripped = keeping_payload(content, without_symbols);
  return {stripped, read_back(stripped, elf_info->linkage, content, *elf_info)};
}

}  // namespace wheelfix::elf
