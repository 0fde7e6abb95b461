#include "wheelfix/elf/code_references.hpp"

#include <algorithm>
#include <cstring>
#include "elf/corrupt.hpp"
#include "elf/x86.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

constexpr Word kPageSize = 4 * kKiB;
/// Code is searched one page at a time, with this many bytes of context on each side.
constexpr Word kMargin = 512;
constexpr Word kBatchSize = 64 * kPageSize;

/// A page of a section, with its margins. Bytes outside the section read as x86's `nop`.
struct Page {
  ByteView bytes;
  Word address;  ///< address of the first byte of `bytes`

  [[nodiscard]] Word number(Word at, unsigned width) const { return load(bytes, at, width); }
};

/// Calls `visit` with each page of the section. Reads only forwards, since seeking backwards in a zip entry is slow.
void for_each_page(Reader& reader, const Section& section, const std::function<void(const Page&)>& visit) {
  constexpr std::uint8_t kNop = 0x90;
  Bytes buffer(kBatchSize + (2 * kMargin), kNop);
  Word fetched = 0;
  for (Word start = 0; start < section.size; start += kBatchSize) {
    const Buffer destination = Buffer(buffer).subspan(start == 0 ? kMargin : 2 * kMargin);
    const Word size = std::min<Word>(destination.size(), section.size - fetched);
    reader.read(section.offset + fetched, destination.first(size));
    std::ranges::fill(destination.subspan(size), kNop);
    fetched += size;
    for (Word at = 0; at < std::min(kBatchSize, section.size - start); at += kPageSize)
      visit({ByteView(buffer).subspan(at, kPageSize + (2 * kMargin)), section.address + start + at - kMargin});
    std::ranges::copy(ByteView(buffer).subspan(kBatchSize), buffer.begin());
  }
}

Word sign_extended(Word value, unsigned bits) {
  const Word sign = Word{1} << (bits - 1);
  return (value ^ sign) - sign;
}

/// Marks the target at `address` and any that start just after it, since a compiler may use an address just before an
/// array to index it from 1.
void mark_near(RelocationTargets& targets, Word address) {
  if (targets.holds(address)) targets.mark(address, 64);
}

using Lanes [[gnu::vector_size(16)]] = std::uint8_t;
using Halves [[gnu::vector_size(16)]] = std::uint64_t;

Lanes lanes_at(const std::uint8_t* bytes) {
  Lanes lanes{};
  std::memcpy(&lanes, bytes, sizeof(lanes));
  return lanes;
}

/// Finds references in x86-64 code. Decoding all of a large library would take longer than pruning it, so this searches
/// for values that would address a target if they were operands, and decodes only the bytes before each.
class X86Search {
 public:
  X86Search(const Image& image, RelocationTargets& targets)
      : targets_(targets), is_non_pie_(image.header.type == ET_EXEC), got_(got_address(image)) {}

  void search(const Page& page) {
    scan_candidates(page);
    for (Word at = kMargin; is_non_pie_ && at < kMargin + kPageSize; ++at)
      mark_if_absolute(page, at, page.number(at, 4));
  }

 private:
  /// Returns the address of the GOT, which the medium and large code models use as the base of their offsets.
  static Word got_address(const Image& image) {
    if (const std::optional<Word> address = image.tag(DT_PLTGOT)) return *address;
    for (const char* name : {".got.plt", ".got"}) {
      if (const std::optional<std::size_t> index = image.section_index(name)) return image.sections[*index].address;
    }
    return 0;
  }

  /// Tests 16 offsets at a time for a possible operand. A candidate is a value after a RIP-relative ModRM byte, if its
  /// top byte is in the right range, or a value after a `movabs` opcode.
  void scan_candidates(const Page& page) {
    const Word min_displacement = targets_.hull().offset - (page.address + page.bytes.size());
    const Word spread = (min_displacement % (16 * kMiB)) + targets_.hull().size + page.bytes.size();
    const auto min_top_byte = static_cast<std::uint8_t>(min_displacement / (16 * kMiB));
    const auto top_byte_span = static_cast<std::uint8_t>(std::min<Word>(spread / (16 * kMiB), 255));
    const std::uint8_t* const code = page.bytes.data();
    for (Word at = kMargin; at < kMargin + kPageSize; at += sizeof(Lanes)) {
      const Lanes before = lanes_at(code + at - 1);
      const auto relative = ((before & 0xC7) == 0x05) & (lanes_at(code + at + 3) - min_top_byte <= top_byte_span);
      const auto absolute = ((before & 0xF8) == 0xB8) & ((lanes_at(code + at - 2) & 0xF8) == 0x48);
      const auto candidates = relative | absolute;
      const auto halves = std::bit_cast<Halves>(candidates);
      if ((halves[0] | halves[1]) == 0) continue;
      for (unsigned i = 0; i < sizeof(Lanes); ++i) {
        if (candidates[i] != 0) check_candidate(page, at + i);
      }
    }
  }

  void check_candidate(const Page& page, Word at) {
    if ((page.bytes[at - 1] & 0xF8U) == 0xB8) {
      mark_if_absolute(page, at, got_ + page.number(at, 8));
      if (is_non_pie_) mark_if_absolute(page, at, page.number(at, 8));
      return;
    }
    // An immediate of up to 4 bytes may come between the displacement and the end of the instruction.
    const Word nearest = page.address + at + 4 + sign_extended(page.number(at, 4), 32);
    if (!targets_.spans(nearest) && !targets_.spans(nearest + 4)) return;
    // A `lea` of a target's exact start is no coincidence, even if data in the code has desynchronised the decoder.
    if (page.bytes[at - 2] == 0x8D && targets_.starts_at(nearest)) targets_.mark(nearest);
    Word address = 0;
    const auto addresses_target = [&](Word start, const Instruction& instruction) {
      address = nearest + instruction.size - instruction.immediate;
      return instruction.pc_relative && start + instruction.displacement == at && targets_.spans(address);
    };
    if (may_be_operand(page, at, addresses_target)) mark_near(targets_, address);
  }

  void mark_if_absolute(const Page& page, Word at, Word address) {
    const auto has_operand_here = [&](Word start, const Instruction& instruction) {
      const bool as_displacement =
          instruction.displacement != 0 && !instruction.pc_relative && start + instruction.displacement == at;
      return as_displacement || (start + instruction.immediate == at && instruction.size - instruction.immediate >= 4);
    };
    if (targets_.spans(address) && may_be_operand(page, at, has_operand_here)) mark_near(targets_, address);
  }

  /// Returns true if an instruction that passes `test` may contain offset `at`. Instruction boundaries are unknown, but
  /// any 15 bytes contain one, so decoding starts from each of 15 offsets. These paths soon converge: the further back
  /// they start, the fewer false instructions remain. The real instruction is always found.
  template <typename Test>
  static bool may_be_operand(const Page& page, Word at, const Test& test) {
    const auto is_found_from = [&](Word distance) {
      Word starts = (1U << kLongestInstruction) - 1;  // one bit for each byte from `start` onwards
      for (Word start = at - distance; start < at; ++start, starts >>= 1U) {
        if (starts % 2 == 0) continue;
        const Instruction instruction = decode_x86(page.bytes.subspan(start));
        if (test(start, instruction)) return true;
        starts |= Word{1} << instruction.size;
      }
      return false;
    };
    // Ignoring prefixes, an instruction's displacement and immediate start within its first 7 bytes.
    return is_found_from(7) && is_found_from(32) && is_found_from(kMargin);
  }

  RelocationTargets& targets_;
  bool is_non_pie_;
  Word got_;
};

/// Returns the offset that a later instruction adds to the page address from an `adrp`, or nullopt if no such
/// instruction is found.
std::optional<Word> offset_in_page(const Page& page, Word adrp_at) {
  const Word base = page.number(adrp_at, 4) & 31U;
  for (Word at = adrp_at + 4; at + 4 <= page.bytes.size(); at += 4) {
    const Word code = page.number(at, 4);
    const Word immediate = (code >> 10U) & 0xFFFU;
    const bool uses_base = ((code >> 5U) & 31U) == base;
    if (uses_base && (code & 0xFFC00000U) == 0x91000000U) return immediate;  // add
    if (uses_base && (code & 0x3B000000U) == 0x39000000U)                    // a load or a store
      return immediate << ((code & 0x04800000U) == 0x04800000U ? 4 : code >> 30U);
    const bool is_branch = (code & 0xFC000000U) == 0x14000000U || (code & 0xFF9F0000U) == 0xD61F0000U;  // b, br, ret
    if (is_branch || (code & 31U) == base) break;
  }
  return std::nullopt;
}

/// Returns the value that a `movz` and the following `movk` instructions build.
Word movz_value(const Page& page, Word movz_at) {
  const Word target = page.number(movz_at, 4) & 31U;
  Word number = 0;
  for (Word at = movz_at; at < movz_at + 64; at += 4) {
    const Word code = page.number(at, 4);
    if ((code & 31U) != target) continue;
    if (at != movz_at && (code & 0x7F800000U) != 0x72800000U) break;
    number |= ((code >> 5U) & 0xFFFFU) << (16 * ((code >> 21U) & 3U));
  }
  return number;
}

void search_aarch64(const Page& page, bool is_non_pie, RelocationTargets& targets) {
  for (Word at = kMargin; at < kMargin + kPageSize; at += 4) {
    const std::uint8_t top = page.bytes[at + 3];
    const bool is_literal_load = (top & 0x3BU) == 0x18;
    const bool is_movz = is_non_pie && (top & 0x7FU) == 0x52;
    if ((top & 0x1FU) != 0x10 && !is_literal_load && !is_movz) continue;
    const Word code = page.number(at, 4);
    const Word here = page.address + at;
    const Word words = sign_extended((code >> 5U) & 0x7FFFFU, 19);
    const Word distance = (4 * words) + ((code >> 29U) & 3U);
    if (is_movz) {
      mark_near(targets, movz_value(page, at));
    } else if (is_literal_load) {
      mark_near(targets, here + (4 * words));
    } else if (top < 0x80) {  // adr
      mark_near(targets, here + distance);
    } else {  // adrp
      const Word start = ((here / kPageSize) + distance) * kPageSize;
      if (!Range{start, kPageSize}.overlaps(targets.hull())) continue;
      // If the page also holds other data, the `adrp` is usually for that data, so look for the exact offset.
      const bool is_shared = !targets.holds(start) || !targets.holds(start + kPageSize - 1);
      if (const std::optional<Word> offset = is_shared ? offset_in_page(page, at) : std::nullopt) {
        mark_near(targets, start + *offset);
      } else {
        targets.mark(start, kPageSize);
      }
    }
  }
}

/// Marks the targets that data words point to. Targets and their parts are aligned, which distinguishes most pointers
/// to them from text and numbers.
void search_words(const Page& page, RelocationTargets& targets) {
  for (Word at = kMargin + ((0 - page.address) % 8); at < kMargin + kPageSize; at += 8) {
    const Word word = page.number(at, 8);
    if (word % 8 == 0 || targets.starts_at(word)) mark_near(targets, word);
  }
}

}  // namespace

void mark_code_references(const Content& content, const Image& image, const std::vector<Range>& tables,
                          RelocationTargets& targets) {
  const bool is_non_pie = image.header.type == ET_EXEC;
  std::vector<Section> sections = image.sections;
  std::ranges::sort(sections, {}, &Section::offset);
  const auto reader = content.open();
  X86Search x86(image, targets);
  Word done = 0;
  for (const Section& section : sections) {
    const bool is_code = (section.flags & SHF_EXECINSTR) != 0;
    if (section.type != SHT_PROGBITS || (section.flags & SHF_ALLOC) == 0 || section.size == 0) continue;
    if (!is_code && (!is_non_pie || contains(tables, section.range()))) continue;
    if (section.offset < done) throw corrupt_elf("invalid section headers: sections overlap");
    done = section.range().end();
    for_each_page(*reader, section, [&](const Page& page) {
      if (is_non_pie) search_words(page, targets);
      if (is_code && image.header.machine == EM_X86_64) x86.search(page);
      if (is_code && image.header.machine == EM_AARCH64) search_aarch64(page, is_non_pie, targets);
    });
  }
}

}  // namespace wheelfix::elf
