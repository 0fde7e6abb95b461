// What changed from one wheel to the next. Each is summed up alone, and the sums are subtracted.
#pragma once

#include "wheelfix/size/sizes.hpp"
#include "wheelfix/tree/read_wheel.hpp"

namespace wheelfix::size {

/// A path without what changes from one build to the next: versions, hashes and Python's suffixes.
std::string lasting_name(const std::string& path);

/// Whether a repair tool brought the library into its wheel.
bool is_bundled(const tree::File& file, const gpu::Catalogue& catalogue);

struct WheelSummary {
  WheelSummary(const tree::PackedTree& wheel, const std::vector<resolve::DeviceFile>& devices,
               const gpu::Catalogue& catalogue, Workers& workers);

  std::string path;
  Size total;
  Sizes members;  ///< these three are by lasting name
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

/// What is new, gone or of another size, with the largest change first.
std::vector<SizeChange> compare(const Sizes& before, const Sizes& after);
/// Those of `items` that `others` lacks.
Strings missing_from(const Strings& others, Strings items);

}  // namespace wheelfix::size
