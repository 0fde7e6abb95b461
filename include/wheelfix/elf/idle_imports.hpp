// The loader seeks a symbol only for a relocation. GCC 13 leaves one undefined that none uses.
#pragma once

#include <set>
#include "wheelfix/io/content.hpp"

namespace wheelfix::elf {

/// The undefined dynamic symbols that no relocation refers to.
std::set<std::string> idle_imports(const Content& content);
/// Whether a relocation refers to this symbol. The process's first definition then counts, though the file has its own.
bool seeks_symbol(const Content& content, std::string_view name);

}  // namespace wheelfix::elf
