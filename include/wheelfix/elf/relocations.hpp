// The dynamic relocations of a file.
#pragma once

#include <set>
#include <vector>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::elf {

// Stretches of a file's memory, and which of them something is seen to point at.

class RelocationTargets {
 public:
  /// Ranges of addresses: sorted, disjoint, and at least one.
  explicit RelocationTargets(std::vector<Range> ranges)
      : ranges_(std::move(ranges)),
        hull_{ranges_.front().offset, ranges_.back().end() - ranges_.front().offset},
        marked_(ranges_.size()) {}

  /// From the start of the first to the end of the last.
  [[nodiscard]] Range hull() const { return hull_; }
  [[nodiscard]] bool spans(Word address) const { return address - hull_.offset < hull_.size; }
  [[nodiscard]] bool holds(Word address) const;
  [[nodiscard]] bool starts_at(Word address) const;
  [[nodiscard]] bool is_marked(std::size_t index) const { return marked_.at(index); }

  /// Marks each that has some of these addresses.
  void mark(Word address, Word size = 1);

 private:
  [[nodiscard]] std::vector<Range>::const_iterator first_ending_after(Word address) const;

  std::vector<Range> ranges_;
  Range hull_;
  std::vector<bool> marked_;
};

struct Relocation {
  Word entry;    ///< where in the file its record lies
  Word address;  ///< of the word that it sets
  Word type;
  Word symbol;
  Word addend;  ///< 0 in a table that has none

  /// In a 64-bit file.
  [[nodiscard]] Word addend_offset() const { return entry + 16; }
};

/// The second word of a record, which holds its symbol and its type.
Word relocation_info(Format format, Word symbol, Word type);

/// Whether we know what its types of relocation mean: for 64-bit x86 and Arm, whose files are those with GPU code.
bool has_known_relocations(const Image& image);
/// Whether it just adds the file's base address to the addend.
bool is_relative(const Relocation& relocation, const Image& image);

/// Calls `visit` with each entry of the table that `tag` points to, in order, for as long as that returns true.
/// The tag is DT_RELA, DT_REL or DT_JMPREL.
void for_each_relocation(Reader& reader, const Image& image, Word tag,
                         const std::function<bool(const Relocation&)>& visit);
/// Calls `visit` with the address of each word that DT_RELR relocates. The word itself holds the addend.
void for_each_packed_relocation(Reader& reader, const Image& image, const std::function<void(Word)>& visit);

// The words of a file's data that point into a section, which must follow if what they point at moves.

struct Pointer {
  Word address;               ///< of the word
  Word target;                ///< the address that it holds once the file is loaded
  std::vector<Word> offsets;  ///< where the file says so: in a relocation, in the word itself, or in both
};

struct Pointers {
  std::vector<Pointer> into;      ///< sorted by address
  std::vector<Word> relocated{};  ///< the addresses, among those asked about, that the loader writes to
};

/// The pointers to a range of addresses, in a file that `has_known_relocations`. A program that is not
/// position-independent has no relocations to tell pointers from numbers, so there only the words of `table` are
/// looked at.
Pointers find_pointers(const Content& content, const Image& image, Range addresses, const Section& table);

// The loader seeks a symbol only for a relocation. GCC 13 leaves one undefined that none uses.

/// The undefined dynamic symbols that no relocation refers to.
std::set<std::string> idle_imports(const Content& content);
/// Whether a relocation refers to this symbol. The process's first definition then counts, though the file has its own.
bool looks_up_symbol(const Content& content, std::string_view name);

}  // namespace wheelfix::elf
