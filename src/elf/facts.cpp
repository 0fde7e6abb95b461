#include "wheelfix/elf/facts.hpp"

#include <algorithm>
#include <functional>

#include "wheelfix/elf/demands.hpp"
#include "wheelfix/elf/notes.hpp"
#include "wheelfix/elf/skeleton.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {
namespace {

std::uint64_t key_of(std::string_view name) { return std::hash<std::string_view>{}(name); }

std::uint64_t key_of(std::string_view name, std::string_view version) {
  return (key_of(name) * 0x9E3779B97F4A7C15) ^ key_of(version);
}

/// The GNU property note says which x86-64 level the code needs.
unsigned isa_level_in(ByteView notes, Word align) {
  constexpr Word kIsaNeeded = 0xC0008002;
  const ByteView properties = find_gnu_note(notes, NT_GNU_PROPERTY_TYPE_0, align, std::endian::little);
  for (Word at = 0; at + 12 <= properties.size(); at += 8 + align_up(load(properties, at + 4, 4), 8)) {
    if (load(properties, at, 4) == kIsaNeeded)
      return static_cast<unsigned>(std::bit_width(load(properties, at + 8, 4) | 1U));
  }
  return 1;
}

void read_segments(Reader& reader, const Image& image, Facts& facts) {
  Word note_bytes = 0;
  for (const Segment& segment : image.segments) {
    if (segment.type == PT_GNU_STACK)
      facts.linkage.stack = (segment.flags & PF_X) != 0 ? Stack::executable : Stack::plain;
    if (segment.type == PT_INTERP && segment.file_size != 0 && !facts.linkage.interpreter) {
      facts.linkage.interpreter = string_at(read_table(reader, segment.range()), 0);
    }
    const bool notes = segment.type == PT_NOTE || segment.type == kPropertySegment;
    if (notes && image.header.machine == EM_X86_64 && segment.range().fits(image.size) && note_bytes < 0x100000) {
      const Bytes bytes = reader.read({segment.offset, std::min<Word>(segment.file_size, 0x10000)});
      facts.isa_level = std::max(facts.isa_level, isa_level_in(bytes, segment.align));
      note_bytes += 0x10000;
    }
  }
}

}  // namespace

void Exports::add(std::string_view name, std::string_view version) {
  keys_.push_back(key_of(name));
  keys_.push_back(key_of(name, version));
}

void Exports::seal() {
  std::ranges::sort(keys_);
  keys_.shrink_to_fit();
}

bool Exports::provides(std::string_view name, std::string_view version) const {
  if (version.empty()) return std::ranges::binary_search(keys_, key_of(name));
  return std::ranges::binary_search(keys_, key_of(name, version)) ||
         std::ranges::binary_search(keys_, key_of(name, ""));
}

FactsPtr read_facts(const Content& content) {
  const auto reader = content.open();
  if (!is_loadable(reader->read({0, std::min<Word>(content.size(), 64)}))) return nullptr;
  const Image image = read_image(*reader);
  Facts facts{.machine = {image.format, image.header.machine},
              .flags = image.header.flags,
              .os_abi = image.identification[EI_OSABI],
              .faults = layout_faults(image)};
  read_segments(*reader, image, facts);
  const Word flags = image.tag(DT_FLAGS_1).value_or(0);
  facts.linkage.no_default_lib = (flags & DF_1_NODEFLIB) != 0;
  facts.program = image.header.type == ET_EXEC || (flags & DF_1_PIE) != 0 ||
                  (facts.linkage.interpreter && (image.tag(DT_DEBUG) || !image.tag(DT_SONAME)));
  facts.dynamic = image.tag(DT_STRTAB) && (!facts.program || facts.linkage.interpreter);
  if (facts.dynamic) {
    const Tables tables(*reader, image);
    read_dynamic_facts(*reader, image, tables, facts);
    facts.demands = read_demands(*reader, image, tables);
  }
  for (std::size_t i = 0; i < image.sections.size(); ++i) {
    const std::string& name = image.section_names[i];
    const bool debug = name.starts_with(".debug_") || name.starts_with(".zdebug_");
    if (debug && (image.sections[i].flags & SHF_ALLOC) == 0) facts.debug_bytes += image.sections[i].range().size;
  }
  return std::make_shared<const Facts>(std::move(facts));
}

}  // namespace wheelfix::elf
