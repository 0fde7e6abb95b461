// Limits on input, which bound the time and memory that a malicious file can use. docs/commands.md lists them.
#pragma once

#include <cstdint>
#include <string_view>

namespace wheelfix {

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = 1024 * kKiB;
constexpr std::uint64_t kGiB = 1024 * kMiB;

struct Limit {
  std::string_view what;
  std::uint64_t most;

  /// Throws if `value` exceeds the limit.
  void enforce(std::uint64_t value) const;
};

namespace limits {
constexpr Limit kMembers{"files", 1'000'000};
constexpr Limit kUnpacked{"unpacked bytes", 64 * kGiB};
constexpr Limit kDirectory{"bytes in the zip central directory", 256 * kMiB};
constexpr Limit kMetadata{"bytes of metadata", 16 * kMiB};
constexpr Limit kFields{"metadata fields", 100'000};
constexpr Limit kField{"bytes in a metadata field", 16 * kKiB};
constexpr Limit kTomlDots{"dots in a line of TOML", 1000};  // toml++ recurses on each part of a key
constexpr Limit kRecord{"bytes in RECORD", 128 * kMiB};
constexpr Limit kElfTable{"bytes in an ELF table", 128 * kMiB};
constexpr Limit kSegments{"program headers", 1024};
constexpr Limit kPadding{"bytes of padding", kGiB};
constexpr Limit kDynamicEntries{"dynamic entries", 990};  // LIEF stops reading at 1,000
constexpr Limit kImports{"imported symbols", 250'000};
constexpr Limit kVersions{"symbol versions", 10'000};
constexpr Limit kDeviceImages{"device code images", 2'000'000};
constexpr Limit kDeviceImage{"bytes in a device code image", kGiB};
constexpr Limit kDeviceGrowth{"bytes of unpacked device code per stored byte of the file", 4096};
constexpr Limit kTags{"tags", 1000};
constexpr Limit kDepth{"levels of dependencies", 128};
}  // namespace limits

}  // namespace wheelfix
