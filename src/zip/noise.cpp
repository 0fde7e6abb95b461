// Deflate gains from two things: some byte values being commoner than others, and strings that come again. Each is
// estimated from a sample, and a cell is noise only if it shows neither.
#include "wheelfix/zip/noise.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "wheelfix/io/limits.hpp"

namespace wheelfix::zip {
namespace {

constexpr std::size_t kCell = 16 * kKiB;

/// Two bytes of true noise are equal once in 256 times. This allows a tenth more, where deflate gains about 1%.
bool has_even_bytes(ByteView cell) {
  constexpr std::size_t kStride = 7;  // a prime, so that it meets every field of a table's rows
  std::array<std::uint32_t, 256> counts{};
  std::uint64_t samples = 0;
  std::uint64_t equal_pairs = 0;
  for (std::size_t at = 0; at < cell.size(); at += kStride, ++samples) equal_pairs += counts[cell[at]]++;
  const std::uint64_t pairs = samples * (samples - 1) / 2;
  return equal_pairs * 256 * 10 < pairs * 11;
}

/// Samples the eight bytes that start at each mark. A string that comes again is thus sampled at the same places.
class Repeats {
 public:
  bool are_rare_in(ByteView cell) {
    const std::string_view text = as_text(cell);
    std::size_t samples = 0;
    std::size_t repeated = 0;
    for (std::size_t at = text.find(kMark); at <= text.size() - 8; at = text.find(kMark, at + 1), ++samples) {
      const std::uint64_t word = load(cell, at, 8);
      if (std::exchange(recent_[word % recent_.size()], word) == word) ++repeated;
    }
    const bool are_enough = samples >= cell.size() / 256 / 4;
    return are_enough && repeated * 8 < samples;
  }

 private:
  static constexpr char kMark = '\xA7';      // any byte but those that fill headers and padding
  std::array<std::uint64_t, 509> recent_{};  ///< it forgets a sample after some times deflate's window
};

}  // namespace

std::vector<Run> find_noise(ByteView data) {
  std::vector<Run> runs;
  Repeats repeats;
  for (std::size_t at = 0; at < data.size(); at += kCell) {
    const ByteView cell = data.subspan(at, std::min(kCell, data.size() - at));
    const bool is_noise = cell.size() == kCell && has_even_bytes(cell) && repeats.are_rare_in(cell);
    if (runs.empty() || runs.back().is_noise != is_noise) runs.push_back({{at, 0}, is_noise});
    runs.back().range.size += cell.size();
  }
  return runs;
}

}  // namespace wheelfix::zip
