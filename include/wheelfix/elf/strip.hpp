// Removes the symbol table and debug sections, as `strip -s` does. Nothing that is loaded changes its address.
#pragma once

#include "wheelfix/elf/edit.hpp"

namespace wheelfix::elf {

/// Names the file that has what was stripped.
struct DebugLink {
  std::string name;
  std::uint32_t crc = 0;
};

/// Whether it is debug information that was split off a program or a library.
bool is_debug_file(const Content& content, const Facts& facts);

/// The parts of the file that stripping takes.
std::vector<Range> strippable_ranges(const Content& content, const Facts& facts);

/// A link that the file has stays, unless the new one leads to debug information.
Edited strip(const Content& content, const FactsPtr& facts, const std::optional<DebugLink>& link = std::nullopt);

}  // namespace wheelfix::elf
