// Lays out the data that an edit adds. Anything that still fits is changed in place. The rest goes into a trailer: one
// PT_LOAD segment at the end of the file, at the highest address. The string table comes last in the trailer, so that a
// later edit can extend the segment instead of adding another.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

struct Growth {
  ByteView strings;  ///< bytes to append to the dynamic string table
  std::optional<std::string> interpreter;
  Word page_size = 0;
  bool program = false;
};

/// Returns true if nothing follows `range` in the file, other than the section names that `lay_out` puts after a
/// trailer.
bool is_at_end_of_file(Range range, const Image& image);

/// Patches `content`, whose current headers are `original`, to have the headers and dynamic section of `wanted`.
Content lay_out(const Content& content, const Image& original, Image wanted, const Tables& tables, const Growth& growth,
                Findings& findings);

}  // namespace wheelfix::elf
