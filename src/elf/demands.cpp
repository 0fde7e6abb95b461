#include "wheelfix/elf/demands.hpp"

#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

using namespace std::string_view_literals;

Strings header_faults(const Image& image) {
  const Bytes& ident = image.identification;
  const bool arm_abi = image.header.machine == EM_ARM && ident[EI_OSABI] == ELFOSABI_ARM_AEABI;
  Strings faults;
  if (ident[EI_VERSION] != EV_CURRENT || image.header.version != EV_CURRENT)
    faults.emplace_back("an unknown ELF version");
  if (ident[EI_OSABI] != ELFOSABI_SYSV && ident[EI_OSABI] != ELFOSABI_GNU && !arm_abi)
    faults.emplace_back("another system's OS ABI");
  if (ident[EI_ABIVERSION] > (ident[EI_OSABI] == ELFOSABI_GNU ? 3 : 0)) faults.emplace_back("an unknown ABI version");
  if (std::any_of(ident.begin() + EI_PAD, ident.end(), [](std::uint8_t it) { return it != 0; }))
    faults.emplace_back("padding that is not zero");
  return faults;
}

Word largest_page(const Image& image) {
  Word page = 4 * kGiB;
  for (const Segment& segment : image.segments) {
    if (segment.type == PT_LOAD) page = std::min(page, segment.align);
  }
  return page;
}

/// A file's thread-local data must be static if its code reaches any of it at a fixed distance from the thread pointer.
/// DF_STATIC_TLS does not tell: it is also set for reaching another file's, and Arm's linkers leave it out.
Word static_tls(Reader& reader, const Image& image, const Tables& tables) {
  const Segment* tls = image.segment(PT_TLS);
  const bool flagged = (image.tag(DT_FLAGS).value_or(0) & DF_STATIC_TLS) != 0;
  if (tls == nullptr || (!flagged && image.header.machine != EM_AARCH64)) return 0;
  if (!has_known_relocations(image)) return flagged ? tls->memory_size : 0;

  const Word offset_type = image.header.machine == EM_X86_64 ? R_X86_64_TPOFF64 : R_AARCH64_TLS_TPREL;
  std::vector<Word> symbols;
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& it) {
    if (it.type == offset_type) symbols.push_back(it.symbol);
    return true;
  });
  std::ranges::sort(symbols);
  bool own = !symbols.empty() && symbols.front() == 0;
  if (!own && !symbols.empty()) {
    for_each_symbol(reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
      own = own || (symbol.section != SHN_UNDEF && std::ranges::binary_search(symbols, index));
    });
  }
  return own ? tls->memory_size : 0;
}

/// The addresses of the last constructors. The compiler's start-up files come last in a link.
std::vector<Word> last_constructors(Reader& reader, const Image& image) {
  const Word size = image.tag(DT_INIT_ARRAYSZ).value_or(0) / 8 * 8;
  const Word end = image.tag(DT_INIT_ARRAY).value_or(0) + size;
  const Word first = end - std::min<Word>(size, 16);
  std::vector<Word> addresses;
  // Relative relocations come first, sorted by address.
  for_each_relocation(reader, image, DT_RELA, [&](const Relocation& it) {
    if (!is_relative(it, image) || it.address >= end) return false;
    if (it.address >= first) addresses.push_back(it.addend);
    return addresses.size() < 2;
  });
  if (!addresses.empty() || !image.tag(kRelrTag)) return addresses;
  for (Word at = first; at < end; at += 8)
    addresses.push_back(load(reader.read({image.mapped_at(at).offset, 8}), 0, 8));
  return addresses;
}

bool flushes_subnormals(Reader& reader, const Image& image) {
  // `or $0x8040` on the saved MXCSR, or `msr fpcr` right behind a `mov` of the flush-to-zero bit.
  const std::string_view code =
      image.header.machine == EM_X86_64 ? "\x40\x80\x00\x00\x0f\xae"sv : "\x00\x44\x1b\xd5\xc0\x03\x5f\xd6"sv;
  return std::ranges::any_of(last_constructors(reader, image), [&](Word address) {
    const Range function = image.mapped_at(address);
    return has(as_text(reader.read({function.offset, std::min<Word>(function.size, 32)})), code);
  });
}

}  // namespace

Demands read_demands(Reader& reader, const Image& image, const Tables& tables) {
  const Word flags = image.tag(DT_FLAGS_1).value_or(0);
  Demands demands{.header_faults = header_faults(image),
                  .bind_now = (flags & DF_1_NOW) != 0 || (image.tag(DT_FLAGS).value_or(0) & DF_BIND_NOW) != 0 ||
                              image.tag(DT_BIND_NOW),
                  .no_dlopen = (flags & DF_1_NOOPEN) != 0,
                  .packed_relocations = image.tag(kRelrTag).has_value(),
                  .page_size = largest_page(image)};
  try {
    demands.static_tls = static_tls(reader, image, tables);
    demands.flushes_subnormals = has_known_relocations(image) && flushes_subnormals(reader, image);
  } catch (const Error&) {
    return demands;  // a constructor may be an address that only the loader knows; nothing else rests on these two
  }
  return demands;
}

}  // namespace wheelfix::elf
