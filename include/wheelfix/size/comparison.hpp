// Compares the sizes of two wheels. Each wheel is summarised separately, and the summaries are subtracted.
#pragma once

#include "wheelfix/size/sizes.hpp"
#include "wheelfix/tree/read_wheel.hpp"

namespace wheelfix::size {

/// Returns `path` without the parts that change between builds: versions, hashes and Python ABI suffixes.
std::string stable_name(const std::string& path);

/// Returns true if the file looks like a library that a repair tool copied into the wheel.
bool is_bundled(const tree::File& file, const gpu::Catalogue& catalogue);

struct WheelSummary {
  WheelSummary(const tree::PackedTree& wheel, const std::vector<resolve::DeviceFile>& devices,
               const gpu::Catalogue& catalogue, Workers& workers);

  std::string path;
  Size total;
  Sizes members;  ///< `members`, `bundled` and `debug` are keyed by `stable_name`
  Sizes bundled;
  Sizes debug;
  Sizes archs;
  Strings requirements;
  Strings tags;
  std::string oldest_driver;
};

struct SizeChange {
  std::string name;
  std::optional<Size> before;
  std::optional<Size> after;

  [[nodiscard]] std::int64_t growth(std::uint64_t Size::* measure = &Size::packed) const;
};

/// Returns the entries that were added, removed or resized, with the largest change first.
std::vector<SizeChange> compare(const Sizes& before, const Sizes& after);
/// Returns the `items` that are not in `others`.
Strings missing_from(const Strings& others, Strings items);

}  // namespace wheelfix::size
