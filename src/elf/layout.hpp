// Finds a place for what an edit adds. Whatever fits where it is changes in place. The rest goes into a trailer: one
// loaded segment at the end of the file, above all others in memory. The strings come last in it, so that a later
// edit can extend it instead of adding another.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

struct Growth {
  ByteView strings;  ///< to append to the dynamic strings
  std::optional<std::string> interpreter;
  Word page_size = 0;
  bool program = false;
};

/// Whether nothing follows these bytes in the file, but for what `lay_out` puts behind a trailer.
bool is_at_end_of_file(Range range, const Image& image);

/// Patches `content`, whose map is `original`, to have the headers and dynamic table of `wanted`.
Content lay_out(const Content& content, const Image& original, Image wanted, const Tables& tables, const Growth& growth,
                Findings& findings);

}  // namespace wheelfix::elf
