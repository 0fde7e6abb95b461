// The tables that the dynamic table points to. It gives their addresses but few of their sizes, so we work those out.
#pragma once

#include <map>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// Where each table lies in the file, by the tag that points to it. An absent table has an empty range.
class Tables {
 public:
  Tables(Reader& reader, const Image& image);

  [[nodiscard]] Range operator[](Word tag) const { return ranges_.contains(tag) ? ranges_.at(tag) : Range{}; }
  [[nodiscard]] const std::map<Word, Range>& all() const { return ranges_; }

 private:
  std::map<Word, Range> ranges_;
};

/// Calls `visit` with each symbol of a table and its index, reading a little at a time.
void for_each_symbol(Reader& reader, Format format, Range table, const std::function<void(Word, const Symbol&)>& visit);

/// One library's entry in the version needs or one version's in the definitions, with its auxiliary records.
struct VersionRecord {
  Word offset;
  std::vector<Word> auxiliaries;
};

/// Follows the links of a DT_VERNEED or DT_VERDEF table that starts at the front of `bytes`.
std::vector<VersionRecord> walk_versions(ByteView bytes, Word tag, Format format);

/// The hash function of DT_GNU_HASH.
std::uint32_t gnu_hash(std::string_view name);
/// The hash function of DT_HASH and of symbol versions.
std::uint32_t sysv_hash(std::string_view name);

}  // namespace wheelfix::elf
