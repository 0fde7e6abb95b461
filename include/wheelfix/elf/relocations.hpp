// The dynamic relocations of a file.
#pragma once

#include <set>
#include <vector>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::elf {

/// Address ranges in a file's memory image, with a flag for each that records whether a reference to it was found.
class RelocationTargets {
 public:
  /// `ranges` must be sorted, disjoint and not empty.
  explicit RelocationTargets(std::vector<Range> ranges)
      : ranges_(std::move(ranges)),
        hull_{ranges_.front().offset, ranges_.back().end() - ranges_.front().offset},
        marked_(ranges_.size()) {}

  /// Returns the smallest range that covers all the targets.
  [[nodiscard]] Range hull() const { return hull_; }
  [[nodiscard]] bool spans(Word address) const { return address - hull_.offset < hull_.size; }
  [[nodiscard]] bool holds(Word address) const;
  [[nodiscard]] bool starts_at(Word address) const;
  [[nodiscard]] bool is_marked(std::size_t index) const { return marked_.at(index); }

  /// Marks each target that overlaps the `size` bytes at `address`.
  void mark(Word address, Word size = 1);

 private:
  [[nodiscard]] std::vector<Range>::const_iterator first_ending_after(Word address) const;

  std::vector<Range> ranges_;
  Range hull_;
  std::vector<bool> marked_;
};

struct Relocation {
  Word entry;    ///< file offset of the relocation record
  Word address;  ///< address of the word that is relocated
  Word type;
  Word symbol;
  Word addend;  ///< 0 in a table without addends

  /// Returns the file offset of the addend. Valid only for 64-bit files.
  [[nodiscard]] Word addend_offset() const { return entry + 16; }
};

/// Returns the r_info field, which combines the symbol index and the relocation type.
Word relocation_info(Format format, Word symbol, Word type);

/// Returns true if wheelfix understands the file's relocations. That covers x86-64 and aarch64, the platforms that have
/// GPU code.
bool has_known_relocations(const Image& image);
/// Returns true if the relocation only adds the load address to the addend.
bool is_relative(const Relocation& relocation, const Image& image);

/// Calls `visit` with each entry of the table that `tag` points to, in order, until `visit` returns false. The tag is
/// DT_RELA, DT_REL or DT_JMPREL.
void for_each_relocation(Reader& reader, const Image& image, Word tag,
                         const std::function<bool(const Relocation&)>& visit);
/// Calls `visit` with the address of each word that DT_RELR relocates. The word itself holds the addend.
void for_each_packed_relocation(Reader& reader, const Image& image, const std::function<void(Word)>& visit);

// Data words that point into a section, and so must be updated if their targets move.

struct Pointer {
  Word address;               ///< address of the pointer itself
  Word target;                ///< the pointer's value once the file is loaded
  std::vector<Word> offsets;  ///< file offsets that store `target`: in a relocation, the word itself, or both
};

struct Pointers {
  std::vector<Pointer> into;      ///< sorted by address
  std::vector<Word> relocated{};  ///< the addresses in the searched range that the loader writes to
};

/// Returns the pointers into `addresses`. The file must satisfy `has_known_relocations`. A non-PIE executable has no
/// relocations to distinguish pointers from numbers, so in one only the words of `table` are examined.
Pointers find_pointers(const Content& content, const Image& image, Range addresses, const Section& table);

// The loader looks up a symbol only if a relocation refers to it. GCC 13 can emit an undefined symbol that no
// relocation uses.

/// Returns the undefined dynamic symbols that no relocation refers to.
std::set<std::string> unreferenced_imports(const Content& content);
/// Returns true if a relocation refers to this symbol. The loader then binds to the first definition in the process,
/// even if the file has its own.
bool looks_up_symbol(const Content& content, std::string_view name);

}  // namespace wheelfix::elf
