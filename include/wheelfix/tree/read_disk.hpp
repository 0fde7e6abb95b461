// Reads individual files from disk.
#pragma once

#include <optional>

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// Returns a file that is read from `path` on first use, or null if there is no regular file there. Throws if that
/// cannot be determined.
FilePtr file_on_disk(const std::string& path, const std::string& name);

bool is_elf(const OpenFile& file);
/// Reads one ELF file into a tree. Throws unless it is an executable or a shared library.
Tree read_bare_file(const OpenFilePtr& file);

}  // namespace wheelfix::tree
