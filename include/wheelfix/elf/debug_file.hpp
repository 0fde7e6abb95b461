// What stripping takes from a file, as a file of its own that gdb and debuginfod read.
#pragma once

#include "wheelfix/io/content.hpp"

namespace wheelfix::elf {

struct DebugFile {
  Content content;
  /// Where debuggers seek it in a directory of debug files: `.build-id/ab/cdef.debug`. Empty without a build ID.
  std::string path_by_build_id;
  std::uint32_t crc = 0;
};

/// It has all of the file's headers and notes, and the sections that are not loaded.
DebugFile make_debug_file(const Content& content);

}  // namespace wheelfix::elf
