// Much of a GPU library is device code that is compressed already. Deflate takes as long over such noise as over
// anything else, and gains under a hundredth.
#pragma once

#include <vector>

#include "wheelfix/io/bytes.hpp"

namespace wheelfix::zip {

struct Run {
  Range range;
  bool is_noise = false;
};

/// Divides the data into runs that are noise and runs that are not, in turn. It uses integers alone, so that every
/// machine divides alike.
std::vector<Run> find_noise(ByteView data);

}  // namespace wheelfix::zip
