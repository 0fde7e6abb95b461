// C++ symbol names.
#pragma once

#include <string>
#include <string_view>

#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

/// Returns the demangled name, truncated if it is long. A name that is not mangled, or is too complex, is returned as
/// is.
std::string demangled(const std::string& symbol);

/// Returns the outermost namespace or class of a mangled name, such as "c10::". Any other name is returned as is.
std::string owner_of(std::string_view symbol);

/// Returns true if the symbol, or its outermost namespace or class, starts with one of the prefixes.
bool has_prefix(const std::string& symbol, const Strings& prefixes);

}  // namespace wheelfix::elf
