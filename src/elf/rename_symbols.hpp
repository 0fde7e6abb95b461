// Renames dynamic symbols. GNU's hash table wants the symbols sorted by their hashes, so they change places, and
// their versions and every relocation follow. All the tables keep their sizes.
#pragma once

#include <map>

#include "elf/strings.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

Content rename_symbols(const Content& content, const Image& image, const Tables& tables, StringTable& strings,
                       const std::map<std::string, std::string>& names);

}  // namespace wheelfix::elf
