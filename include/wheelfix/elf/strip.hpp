// Removes the symbol table and debug sections, as `strip -s` does. Nothing that is loaded changes its address.
#pragma once

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::elf {

/// A separate debug file, which holds what stripping removes in the form that gdb and debuginfod read.
struct DebugFile {
  Content content;
  /// The path that debuggers look up in a debug directory: `.build-id/ab/cdef.debug`. Empty if there is no build ID.
  std::string path_by_build_id;
  std::uint32_t crc = 0;
};

/// Returns a debug file with all of the original's headers and notes, and the sections that are not loaded.
DebugFile make_debug_file(const Content& content);

/// The contents of a `.gnu_debuglink` section, which names the separate debug file.
struct DebugLink {
  std::string name;
  std::uint32_t crc = 0;
};

/// Returns true if the content is a separate debug file for an executable or a library.
bool is_debug_file(const Content& content, const ElfInfo& elf_info);

/// Returns the file ranges that `strip` would remove.
std::vector<Range> strippable_ranges(const Content& content, const ElfInfo& elf_info);

/// Strips the file and adds `link`, if given. An existing debug link is replaced only if the file has debug sections.
Edited strip(const Content& content, const ElfInfoPtr& elf_info, const std::optional<DebugLink>& link = std::nullopt);

}  // namespace wheelfix::elf
