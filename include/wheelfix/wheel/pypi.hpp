// What PyPI takes, by size.
#pragma once

#include "wheelfix/io/limits.hpp"

namespace wheelfix::wheel {

/// A project may ask for more.
constexpr std::uint64_t kPypiDefaultLimit = 100 * kMiB;

/// Whether PyPI would take the wheel for a zip bomb.
constexpr bool is_past_pypi_ratio(std::uint64_t unpacked, std::uint64_t size) {
  return unpacked > 64 * kMiB && unpacked >= 50 * size;
}

}  // namespace wheelfix::wheel
