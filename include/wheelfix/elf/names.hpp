// C++ symbol names.
#pragma once

#include <string>
#include <string_view>

#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

/// As in source code, and cut short if it is long. A name that is not mangled, or is too intricate, stays as it is.
std::string demangled(const std::string& symbol);

/// The outermost namespace or class of a mangled name, such as "c10::". Any other name as it is.
std::string owner_of(std::string_view symbol);

/// Whether the symbol, or the namespace or class that it belongs to, starts with one of the prefixes.
bool has_prefix(const std::string& symbol, const Strings& prefixes);

}  // namespace wheelfix::elf
