// Locates the tables that the dynamic section points to. It gives their addresses but few of their sizes, so the sizes
// are computed here.
#pragma once

#include <map>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// The file range of each table, keyed by the dynamic tag that points to it. An absent table has an empty range.
class Tables {
 public:
  Tables(Reader& reader, const Image& image);

  [[nodiscard]] Range operator[](Word tag) const { return ranges_.contains(tag) ? ranges_.at(tag) : Range{}; }
  [[nodiscard]] const std::map<Word, Range>& all() const { return ranges_; }

 private:
  std::map<Word, Range> ranges_;
};

/// Calls `visit` with the index and the entry of each symbol in a table. The table is read in batches.
void for_each_symbol(Reader& reader, Format format, Range table, const std::function<void(Word, const Symbol&)>& visit);

/// The offsets of one Verneed entry (a library) or one Verdef entry (a version), and of its auxiliary records.
struct VersionRecord {
  Word offset;
  std::vector<Word> auxiliaries;
};

/// Walks the linked records of the DT_VERNEED or DT_VERDEF table at the start of `bytes`.
std::vector<VersionRecord> walk_versions(ByteView bytes, Word tag, Format format);

/// Returns the position in a DT_VERNEED or DT_VERDEF table, which may be empty, of each field that refers to a string.
std::vector<Word> version_name_fields(ByteView bytes, Word tag, Format format);

/// The hash function of DT_GNU_HASH.
std::uint32_t gnu_hash(std::string_view name);
/// The hash function of DT_HASH and of symbol versions.
std::uint32_t sysv_hash(std::string_view name);

}  // namespace wheelfix::elf
