// Removes the symbol table and debug sections, as `strip -s` does. Nothing that is loaded changes its address.
#pragma once

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::elf {

// What stripping takes from a file, as a file of its own that gdb and debuginfod read.

struct DebugFile {
  Content content;
  /// Where debuggers seek it in a directory of debug files: `.build-id/ab/cdef.debug`. Empty without a build ID.
  std::string path_by_build_id;
  std::uint32_t crc = 0;
};

/// It has all of the file's headers and notes, and the sections that are not loaded.
DebugFile make_debug_file(const Content& content);

/// Names the file that has what was stripped.
struct DebugLink {
  std::string name;
  std::uint32_t crc = 0;
};

/// Whether it is debug information that was split off a program or a library.
bool is_debug_file(const Content& content, const ElfInfo& elf_info);

/// The parts of the file that stripping takes.
std::vector<Range> strippable_ranges(const Content& content, const ElfInfo& elf_info);

/// A link that the file has stays, unless the new one leads to debug information.
Edited strip(const Content& content, const ElfInfoPtr& elf_info, const std::optional<DebugLink>& link = std::nullopt);

}  // namespace wheelfix::elf
