#include "wheelfix/elf/info.hpp"

#include <algorithm>
#include <functional>

#include "elf/skeleton.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

/// Returns the descriptor of the first GNU note of this type in `notes`, or an empty view if there is none. `align` is
/// the alignment of the notes' segment or section.
ByteView find_gnu_note(ByteView notes, Word type, Word align, std::endian order) {
  const Word padding = align == 8 ? 8 : 4;
  for (Word at = 0; Range{at, 12}.fits(notes.size());) {
    const Range name{at + 12, load(notes, at, 4, order)};
    const Range body{align_up(name.end(), padding), load(notes, at + 4, 4, order)};
    if (!body.fits(notes.size())) break;
    if (load(notes, at + 8, 4, order) == type && as_text(slice(notes, name)).starts_with("GNU"))
      return slice(notes, body);
    at = align_up(body.end(), padding);
  }
  return {};
}

// What a dynamically linked file requires of the loader and the process, other than libraries and symbols.

using namespace std::string_view_literals;

Strings header_errors(const Image& image) {
  const Bytes& ident = image.identification;
  const bool arm_abi = image.header.machine == EM_ARM && ident[EI_OSABI] == ELFOSABI_ARM_AEABI;
  Strings faults;
  if (ident[EI_VERSION] != EV_CURRENT || image.header.version != EV_CURRENT)
    faults.emplace_back("an unknown ELF version");
  if (ident[EI_OSABI] != ELFOSABI_SYSV && ident[EI_OSABI] != ELFOSABI_GNU && !arm_abi)
    faults.emplace_back("an OS ABI other than Linux or System V");
  if (ident[EI_ABIVERSION] > (ident[EI_OSABI] == ELFOSABI_GNU ? 3 : 0)) faults.emplace_back("an unknown ABI version");
  if (std::any_of(ident.begin() + EI_PAD, ident.end(), [](std::uint8_t byte) { return byte != 0; }))
    faults.emplace_back("nonzero padding in e_ident");
  return faults;
}

Word largest_page(const Image& image) {
  Word page = 4 * kGiB;
  for (const Segment& segment : image.segments) {
    if (segment.type == PT_LOAD) page = std::min(page, segment.align);
  }
  return page;
}

/// Returns how many bytes of static TLS the file needs. Its thread-local data must be static if its code accesses any
/// of it at a fixed offset from the thread pointer. DF_STATIC_TLS does not determine that: the flag is also set for
/// access to another file's data, and Arm linkers omit it.
Word static_tls(Reader& reader, const Image& image, const Tables& tables) {
  const Segment* tls = image.segment(PT_TLS);
  const bool flagged = (image.tag(DT_FLAGS).value_or(0) & DF_STATIC_TLS) != 0;
  if (tls == nullptr || (!flagged && image.header.machine != EM_AARCH64)) return 0;
  if (!has_known_relocations(image)) return flagged ? tls->memory_size : 0;

  const Word offset_type = image.header.machine == EM_X86_64 ? R_X86_64_TPOFF64 : R_AARCH64_TLS_TPREL;
  std::vector<Word> symbols;
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& relocation) {
    if (relocation.type == offset_type) symbols.push_back(relocation.symbol);
    return true;
  });
  std::ranges::sort(symbols);
  bool uses_own_tls = !symbols.empty() && symbols.front() == 0;
  if (!uses_own_tls && !symbols.empty()) {
    for_each_symbol(reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
      uses_own_tls = uses_own_tls || (symbol.section != SHN_UNDEF && std::ranges::binary_search(symbols, index));
    });
  }
  return uses_own_tls ? tls->memory_size : 0;
}

/// Returns the addresses of the last two constructors. The compiler's start-up files come last in a link.
std::vector<Word> last_constructors(Reader& reader, const Image& image) {
  const Word size = image.tag(DT_INIT_ARRAYSZ).value_or(0) / 8 * 8;
  const Word end = image.tag(DT_INIT_ARRAY).value_or(0) + size;
  const Word first = end - std::min<Word>(size, 16);
  std::vector<Word> addresses;
  // Relative relocations come first, sorted by address.
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& relocation) {
    if (!is_relative(relocation, image) || relocation.address >= end) return false;
    if (relocation.address >= first) addresses.push_back(relocation.addend);
    return addresses.size() < 2;
  });
  if (!addresses.empty() || !image.tag(kRelrTag)) return addresses;
  for (Word at = first; at < end; at += 8)
    addresses.push_back(load(reader.read({image.mapped_at(at).offset, 8}), 0, 8));
  return addresses;
}

bool flushes_subnormals(Reader& reader, const Image& image) {
  // Matches `or $0x8040` on the saved MXCSR, or `msr fpcr` directly after a `mov` of the flush-to-zero bit.
  const std::string_view code =
      image.header.machine == EM_X86_64 ? "\x40\x80\x00\x00\x0f\xae"sv : "\x00\x44\x1b\xd5\xc0\x03\x5f\xd6"sv;
  return std::ranges::any_of(last_constructors(reader, image), [&](Word address) {
    const Range function = image.mapped_at(address);
    return has(as_text(reader.read({function.offset, std::min<Word>(function.size, 32)})), code);
  });
}

LoaderRequirements read_loader_requirements(Reader& reader, const Image& image, const Tables& tables) {
  const Word flags = image.tag(DT_FLAGS_1).value_or(0);
  LoaderRequirements requirements{.header_errors = header_errors(image),
                                  .bind_now = (flags & DF_1_NOW) != 0 ||
                                              (image.tag(DT_FLAGS).value_or(0) & DF_BIND_NOW) != 0 ||
                                              image.tag(DT_BIND_NOW),
                                  .no_dlopen = (flags & DF_1_NOOPEN) != 0,
                                  .packed_relocations = image.tag(kRelrTag).has_value(),
                                  .page_size = largest_page(image)};
  try {
    requirements.static_tls = static_tls(reader, image, tables);
    requirements.flushes_subnormals = has_known_relocations(image) && flushes_subnormals(reader, image);
  } catch (const Error&) {
    return requirements;  // a constructor's address may be known only at load time; the other fields are valid
  }
  return requirements;
}

Bytes build_id_in(Reader& reader, const Image& image, Range range, Word align) {
  if (range.size > 64 * kKiB || !range.fits(image.size)) return {};
  const Bytes notes = reader.read(range);
  const ByteView id = find_gnu_note(notes, NT_GNU_BUILD_ID, align, image.format.order);
  return {id.begin(), id.end()};
}

Bytes hash_of_code(const Content& content, const Image& image) {
  const auto text = std::ranges::find(image.section_names, ".text");
  if (text == image.section_names.end()) return {};
  return hash_of(part_of(content, image.sections[text - image.section_names.begin()].range()));
}

}  // namespace

Bytes build_id(Reader& reader, const Image& image) {
  for (const Segment& segment : image.segments) {
    if (segment.type != PT_NOTE) continue;
    if (Bytes id = build_id_in(reader, image, segment.range(), segment.align); !id.empty()) return id;
  }
  // An edit may have reused the note's program header, so search the sections too.
  for (const Section& section : image.sections) {
    if (section.type != SHT_NOTE) continue;
    if (Bytes id = build_id_in(reader, image, section.range(), section.align); !id.empty()) return id;
  }
  return {};
}

std::string build_fingerprint(const Content& content) {
  const Image image = read_image(*content.open());
  Bytes id = build_id(*content.open(), image);
  if (id.empty()) id = hash_of_code(content, image);
  if (id.empty()) id = hash_of(content);
  return hex(id).substr(0, 16);
}

bool may_be_same_build(const Content& one, const Content& other) {
  const Image first = read_image(*one.open());
  const Image second = read_image(*other.open());
  Bytes id = build_id(*one.open(), first);
  Bytes other_id = build_id(*other.open(), second);
  if (id.empty() || other_id.empty()) {
    id = hash_of_code(one, first);
    other_id = hash_of_code(other, second);
  }
  return id.empty() || other_id.empty() || id == other_id;
}

namespace {

std::uint64_t key_of(std::string_view name) { return std::hash<std::string_view>{}(name); }

std::uint64_t key_of(std::string_view name, std::string_view version) {
  return (key_of(name) * 0x9E3779B97F4A7C15) ^ key_of(version);
}

/// Returns the x86-64 ISA level that the GNU property note requires, or 1 if there is no such note.
unsigned isa_level_in(ByteView notes, Word align) {
  constexpr Word kIsaNeeded = 0xC0008002;
  const ByteView properties = find_gnu_note(notes, NT_GNU_PROPERTY_TYPE_0, align, std::endian::little);
  for (Word at = 0; at + 12 <= properties.size(); at += 8 + align_up(load(properties, at + 4, 4), 8)) {
    if (load(properties, at, 4) == kIsaNeeded)
      return static_cast<unsigned>(std::bit_width(load(properties, at + 8, 4) | 1U));
  }
  return 1;
}

void read_segments(Reader& reader, const Image& image, ElfInfo& elf_info) {
  Word note_bytes = 0;
  for (const Segment& segment : image.segments) {
    if (segment.type == PT_GNU_STACK)
      elf_info.linkage.stack = (segment.flags & PF_X) != 0 ? Stack::executable : Stack::plain;
    if (segment.type == PT_INTERP && segment.file_size != 0 && !elf_info.linkage.interpreter) {
      elf_info.linkage.interpreter = string_at(read_table(reader, segment.range()), 0);
    }
    const bool notes = segment.type == PT_NOTE || segment.type == kPropertySegment;
    if (notes && image.header.machine == EM_X86_64 && segment.range().fits(image.size) && note_bytes < 0x100000) {
      const Bytes bytes = reader.read({segment.offset, std::min<Word>(segment.file_size, 0x10000)});
      elf_info.isa_level = std::max(elf_info.isa_level, isa_level_in(bytes, segment.align));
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

ElfInfoPtr read_elf_info(const Content& content) {
  const auto reader = content.open();
  if (!is_loadable(reader->read({0, std::min<Word>(content.size(), 64)}))) return nullptr;
  const Image image = read_image(*reader);
  ElfInfo elf_info{.machine = {image.format, image.header.machine},
                   .flags = image.header.flags,
                   .os_abi = image.identification[EI_OSABI],
                   .faults = layout_faults(image)};
  read_segments(*reader, image, elf_info);
  const Word flags = image.tag(DT_FLAGS_1).value_or(0);
  elf_info.linkage.no_default_lib = (flags & DF_1_NODEFLIB) != 0;
  elf_info.program = image.header.type == ET_EXEC || (flags & DF_1_PIE) != 0 ||
                     (elf_info.linkage.interpreter && (image.tag(DT_DEBUG) || !image.tag(DT_SONAME)));
  elf_info.dynamic = image.tag(DT_STRTAB) && (!elf_info.program || elf_info.linkage.interpreter);
  if (elf_info.dynamic) {
    const Tables tables(*reader, image);
    read_dynamic_info(*reader, image, tables, elf_info);
    elf_info.demands = read_loader_requirements(*reader, image, tables);
  }
  for (std::size_t i = 0; i < image.sections.size(); ++i) {
    const std::string& name = image.section_names[i];
    const bool debug = name.starts_with(".debug_") || name.starts_with(".zdebug_");
    if (debug && (image.sections[i].flags & SHF_ALLOC) == 0) elf_info.debug_bytes += image.sections[i].range().size;
  }
  return std::make_shared<const ElfInfo>(std::move(elf_info));
}

}  // namespace wheelfix::elf
