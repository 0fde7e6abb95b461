// Reads files of this machine into trees.
#pragma once

#include <optional>

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// A file that is read from `path` when it is first wanted. Null if there is no regular file there. Throws if
/// that cannot be determined.
FilePtr file_on_disk(const std::string& path, const std::string& name);

bool is_elf(const OpenFile& file);
/// Throws unless the file is a program or a library.
Tree read_bare_file(const OpenFilePtr& file);

}  // namespace wheelfix::tree
