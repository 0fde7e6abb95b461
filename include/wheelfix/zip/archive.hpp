// Reads a zip file's central directory. wheelfix writes archives with libzip, but does not use it to read them. libzip
// hides the offset of each entry, which parallel reading and splicing need, and it accepts header errors that PyPI and
// uv reject.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "wheelfix/io/file.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::zip {

constexpr std::uint16_t kStored = 0;
constexpr std::uint16_t kDeflated = 8;

/// An MS-DOS date and time. It has no time zone.
struct Time {
  std::uint16_t date = 0x21;  // 1980-01-01
  std::uint16_t time = 0;

  static Time from_epoch(std::uint64_t seconds);
  auto operator<=>(const Time&) const = default;
};

struct Entry {
  std::string name;
  std::uint16_t method = kStored;
  std::uint16_t flags = 0;
  Time time;
  std::uint32_t crc = 0;
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::uint64_t header_offset = 0;
  Range data;               ///< the compressed bytes
  std::uint64_t index = 0;  ///< the entry's position in the central directory

  [[nodiscard]] bool is_directory() const { return name.ends_with('/'); }
};

/// A defect that would make PyPI or uv reject the archive, although wheelfix can read it. Rewriting the archive fixes
/// every such defect. Baselines store `what` as a subject, so its wording must not change.
struct Flaw {
  std::string what;
  std::string member{};
};

struct Archive {
  OpenFilePtr file;
  std::vector<Entry> entries;  ///< in central directory order
  std::vector<Flaw> flaws;
};

/// Throws if the archive cannot be read, exceeds a limit, or has overlapping members.
Archive read_archive(const OpenFilePtr& file);

}  // namespace wheelfix::zip
