#include "wheelfix/elf/image.hpp"

#include <algorithm>

#include "elf/corrupt.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

Fields<Header> fields(Format format, const Header& /*kind*/) {
  using H = Header;
  const unsigned word = format.word();
  return {{&H::type, 2},      {&H::machine, 2}, {&H::version, 4}, {&H::entry, word},  {&H::phoff, word},
          {&H::shoff, word},  {&H::flags, 4},   {&H::ehsize, 2},  {&H::phentsize, 2}, {&H::phnum, 2},
          {&H::shentsize, 2}, {&H::shnum, 2},   {&H::shstrndx, 2}};
}

Fields<Segment> fields(Format format, const Segment& /*kind*/) {
  using S = Segment;
  const unsigned word = format.word();
  Fields<S> layout{{&S::type, 4},         {&S::offset, word},      {&S::address, word}, {&S::physical, word},
                   {&S::file_size, word}, {&S::memory_size, word}, {&S::align, word}};
  layout.insert(layout.begin() + (format.wide ? 1 : 6), {&S::flags, 4});
  return layout;
}

Fields<Section> fields(Format format, const Section& /*kind*/) {
  using S = Section;
  const unsigned word = format.word();
  return {{&S::name, 4},    {&S::type, 4}, {&S::flags, word}, {&S::address, word}, {&S::offset, word},
          {&S::size, word}, {&S::link, 4}, {&S::info, 4},     {&S::align, word},   {&S::entry_size, word}};
}

Fields<Dynamic> fields(Format format, const Dynamic& /*kind*/) {
  return {{&Dynamic::tag, format.word()}, {&Dynamic::value, format.word()}};
}

Fields<Symbol> fields(Format format, const Symbol& /*kind*/) {
  using S = Symbol;
  if (format.wide)
    return {{&S::name, 4}, {&S::info, 1}, {&S::other, 1}, {&S::section, 2}, {&S::value, 8}, {&S::size, 8}};
  return {{&S::name, 4}, {&S::value, 4}, {&S::size, 4}, {&S::info, 1}, {&S::other, 1}, {&S::section, 2}};
}

namespace {

Format format_of(ByteView start) {
  return {start[EI_CLASS] == ELFCLASS64, start[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little};
}

void read_sections(Reader& reader, Image& image) {
  const Header& header = image.header;
  const Word entry = size_of<Section>(image.format);
  const Range table{header.shoff, header.shnum * entry};
  if (header.shoff == 0 || header.shentsize != entry || !table.fits(image.size)) return;
  std::vector<Section> sections = decode<Section>(image.format, read_table(reader, table));
  const auto inside = [&](const Section& section) {
    return section.range().size == 0 || section.range().fits(image.size);
  };
  if (header.shstrndx >= sections.size() || !std::ranges::all_of(sections, inside)) return;
  const Bytes names = read_table(reader, sections[header.shstrndx].range());
  Word total = 0;
  for (const Section& section : sections) {
    const std::string_view name = as_text(names).substr(std::min<Word>(section.name, names.size()), 4096);
    image.section_names.emplace_back(name.substr(0, name.find('\0')));
    limits::kMetadata.enforce(total += image.section_names.back().size());
  }
  image.sections = std::move(sections);
}

void read_dynamic(Reader& reader, Image& image) {
  const Segment* segment = image.segment(PT_DYNAMIC);
  if (segment == nullptr || segment->file_size == 0) return;
  const Range mapped = image.mapped_at(segment->address);
  if (mapped.offset != segment->offset || mapped.size < segment->file_size) {
    throw corrupt_elf("invalid PT_DYNAMIC: the file offset and size do not match a PT_LOAD segment");
  }
  const Range front{segment->offset, std::min(segment->file_size, kMiB)};
  image.dynamic = decode<Dynamic>(image.format, reader.read(front));
  const auto end = std::ranges::find(image.dynamic, Word{DT_NULL}, &Dynamic::tag);
  if (end == image.dynamic.end()) throw corrupt_elf("invalid dynamic section: the DT_NULL terminator is missing");
  image.dynamic.erase(end, image.dynamic.end());
  limits::kDynamicEntries.enforce(image.dynamic.size());
}

}  // namespace

const Segment* Image::segment(Word type) const {
  const auto found = std::ranges::find(segments, type, &Segment::type);
  return found == segments.end() ? nullptr : &*found;
}

std::optional<std::size_t> Image::section_index(std::string_view name) const {
  const auto found = std::ranges::find(section_names, name);
  if (found == section_names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - section_names.begin());
}

std::optional<Word> Image::tag(Word tag) const {
  std::optional<Word> value;
  for (const Dynamic& entry : dynamic) {
    if (entry.tag == tag) value = entry.value;  // the last entry wins
  }
  return value;
}

void Image::set_tag(Word tag, std::optional<Word> value) {
  if (!value) {
    std::erase_if(dynamic, [tag](const Dynamic& entry) { return entry.tag == tag; });
    return;
  }
  if (!this->tag(tag)) dynamic.push_back({tag, 0});
  for (Dynamic& entry : dynamic) {
    if (entry.tag == tag) entry.value = *value;
  }
}

Range Image::mapped_at(Word address) const {
  for (const Segment& segment : segments) {
    const Word into = address - segment.address;
    if (segment.type == PT_LOAD && address >= segment.address && into < segment.file_size) {
      return {segment.offset + into, segment.file_size - into};
    }
  }
  throw corrupt_elf("invalid address {:#x}: no PT_LOAD segment contains it", address);
}

Word Image::alignment() const {
  const Word machine = header.machine;
  Word largest = machine == EM_AARCH64 || machine == EM_PPC64 || machine == kLoongArch ? 64 * kKiB : 4 * kKiB;
  for (const Segment& segment : segments) {
    if (segment.type == PT_LOAD) largest = std::max(largest, segment.align);
  }
  if (!std::has_single_bit(largest) || largest > 4 * kGiB)
    throw corrupt_elf("invalid segment alignment {:#x}", largest);
  return largest;
}

Bytes Image::encode_header() const {
  Bytes bytes = identification;
  append(bytes, encode(format, std::vector{header}));
  return bytes;
}

bool is_loadable(ByteView start) {
  if (start.size() < EI_NIDENT + 4 || !as_text(start).starts_with(ELFMAG)) return false;
  const Word type = load(start, EI_NIDENT, 2, format_of(start).order);
  const Word machine = load(start, EI_NIDENT + 2, 2, format_of(start).order);
  constexpr Word kIntelGraphics = 205;
  return (type == ET_DYN || type == ET_EXEC) && machine != EM_CUDA && machine != EM_AMDGPU && machine != kIntelGraphics;
}

Bytes read_table(Reader& reader, Range range) {
  limits::kElfTable.enforce(range.size);
  return range.size == 0 ? Bytes{} : reader.read(range);
}

Image read_image(Reader& reader) {
  const Bytes start = reader.read({0, EI_NIDENT});
  const auto known = [](std::uint8_t code) { return code == 1 || code == 2; };
  if (!known(start[EI_CLASS]) || !known(start[EI_DATA])) throw corrupt_elf("invalid ELF class or byte order");
  Image image{.identification = start, .format = format_of(start), .size = reader.size()};
  image.header = decode<Header>(image.format, reader.read({EI_NIDENT, size_of<Header>(image.format)})).front();
  if (image.header.phentsize != size_of<Segment>(image.format))
    throw corrupt_elf("invalid program header size (e_phentsize)");
  limits::kSegments.enforce(image.header.phnum);
  image.segments = decode<Segment>(image.format, read_table(reader, image.segment_table()));
  for (const Segment& segment : image.segments) {
    const bool read = segment.type == PT_LOAD || segment.type == PT_DYNAMIC || segment.type == PT_INTERP;
    if (read && segment.file_size != 0 && !segment.range().fits(image.size)) {
      throw corrupt_elf("a segment extends past the end of the file, which may be truncated");
    }
    if (segment.type == PT_LOAD && !Range{segment.address, segment.memory_size}.fits(~Word{0} - (16 * kGiB))) {
      throw corrupt_elf("a segment extends past the end of the address space");
    }
  }
  read_dynamic(reader, image);
  read_sections(reader, image);
  return image;
}

Strings layout_faults(const Image& image) {
  Strings faults;
  Word previous = 0;
  for (const Segment& segment : image.segments) {
    if (segment.type != PT_LOAD) continue;
    if ((segment.address - segment.offset) % std::max(segment.align, 4 * kKiB) != 0)
      faults.push_back(
          fmt::format("the PT_LOAD segment at {:#x} has a misaligned address or file offset", segment.address));
    if (segment.file_size > segment.memory_size)
      faults.push_back(
          fmt::format("the PT_LOAD segment at {:#x} is larger in the file than in memory", segment.address));
    if (segment.address < previous)
      faults.push_back(fmt::format("the PT_LOAD segment at {:#x} is not in ascending address order", segment.address));
    previous = segment.address;
  }
  return faults;
}

}  // namespace wheelfix::elf
