// Renames dynamic symbols. DT_GNU_HASH requires symbols to be sorted by hash bucket, so they are reordered, and their
// versions and all relocations are updated to match. No table changes size.
#pragma once

#include <map>

#include "elf/strings.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

Content rename_symbols(const Content& content, const Image& image, const Tables& tables, StringTable& strings,
                       const std::map<std::string, std::string>& names);

}  // namespace wheelfix::elf
