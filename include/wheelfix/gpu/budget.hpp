// What one pass over a file's device code may cost. Device code is compressed inside a file that a wheel compresses
// again, so what it may unpack to goes by the bytes that the file takes in its wheel, or on disk.
#pragma once

#include "wheelfix/io/content.hpp"

namespace wheelfix::gpu {

class Budget {
 public:
  explicit Budget(const Content& file);

  /// Both throw past the limit, so they come before the work.
  void count_image();
  void count_unpacked(std::uint64_t bytes);

 private:
  std::uint64_t stored_;
  std::uint64_t images_ = 0;
  std::uint64_t unpacked_ = 0;
};

}  // namespace wheelfix::gpu
