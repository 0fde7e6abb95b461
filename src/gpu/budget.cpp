#include "wheelfix/gpu/budget.hpp"

#include <algorithm>
#include "wheelfix/io/limits.hpp"

namespace wheelfix::gpu {

Budget::Budget(const Content& file)
    : stored_(std::max<std::uint64_t>(file.original() ? file.original()->stored_size() : file.size(), 1)) {}

void Budget::count_image() { limits::kDeviceImages.enforce(++images_); }

void Budget::count_unpacked(std::uint64_t bytes) {
  limits::kUnpacked.enforce(bytes);
  unpacked_ += bytes;
  limits::kDeviceGrowth.enforce(unpacked_ / stored_);
  limits::kUnpacked.enforce(unpacked_);
}

}  // namespace wheelfix::gpu
