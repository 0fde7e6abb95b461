// A zip file's table of contents. libzip writes our archives but does not read them: it hides where an entry lies,
// which parallel reading and splicing need, and it forgives the framing faults that PyPI and uv refuse.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "wheelfix/io/file.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::zip {

constexpr std::uint16_t kStored = 0;
constexpr std::uint16_t kDeflated = 8;

/// An MS-DOS date and time, which belongs to no time zone.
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
  std::uint64_t index = 0;  ///< its position in the central directory

  [[nodiscard]] bool is_directory() const { return name.ends_with('/'); }
};

/// A way in which PyPI or uv would refuse the archive, though we can read it. Writing it afresh cures each.
/// Baselines store `what` as a subject, so its words must not change.
struct Flaw {
  std::string what;
  std::string member{};
};

struct Archive {
  OpenFilePtr file;
  std::vector<Entry> entries;  ///< in the directory's order
  std::vector<Flaw> flaws;
};

/// Throws if the archive cannot be read, is past a limit, or has members that overlap.
Archive read_archive(const OpenFilePtr& file);

}  // namespace wheelfix::zip
