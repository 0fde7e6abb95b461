// Removes the symbol table and debug sections, as `strip -s` does. Nothing that is loaded changes its address.
#pragma once

#include "wheelfix/elf/edit.hpp"

namespace wheelfix::elf {

Edited strip(const Content& content, const FactsPtr& facts);

}  // namespace wheelfix::elf
