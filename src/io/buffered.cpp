#include "wheelfix/io/buffered.hpp"

#include <algorithm>

#include "wheelfix/io/limits.hpp"

namespace wheelfix {

void BufferedReader::fetch(std::uint64_t offset, Buffer into) {
  if (!held_.holds({offset, into.size()})) {
    const bool overlapping = offset >= held_.offset && offset < held_.end();
    const std::uint64_t stale = overlapping ? offset - held_.offset : bytes_.size();
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(stale));
    const std::uint64_t wanted = std::min(size() - offset, std::max<std::uint64_t>(into.size(), 16 * kKiB));
    held_ = {offset, bytes_.size()};
    if (wanted > held_.size) append(bytes_, source_->read({held_.end(), wanted - held_.size}));
    held_.size = bytes_.size();
  }
  std::ranges::copy(slice(bytes_, {offset - held_.offset, into.size()}), into.begin());
}

}  // namespace wheelfix
