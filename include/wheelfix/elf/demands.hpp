// What a dynamic file asks of the loader and of the process, beyond libraries and symbols.
#pragma once

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

Demands read_demands(Reader& reader, const Image& image, const Tables& tables);

}  // namespace wheelfix::elf
