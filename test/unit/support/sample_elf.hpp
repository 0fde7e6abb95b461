// A small ELF file in any class and byte order, written field by field and not by the program's own encoder.
//
// It is `libsample.so`, which needs `libm.so.6` and `libc.so.6`, exports `f`, and imports `cos@GLIBC_2.2.5` from the
// former and `dlopen@GLIBC_2.34` from the latter. One segment loads it all, at addresses equal to its offsets.
#pragma once

#include <string>
#include <utility>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::test {

constexpr std::string_view kSampleCode =
    "these bytes stand for machine code, and nothing may move or change any of them";

struct SampleElf {
  elf::Format format{};
  bool program = false;
  bool section_headers = true;
  bool code_first = false;  ///< right after the program headers
  std::size_t spare_segments = 0;
  /// Sections that are not loaded, by name.
  std::vector<std::pair<std::string, Bytes>> extras{};

  [[nodiscard]] Bytes build() const;
};

}  // namespace wheelfix::test
