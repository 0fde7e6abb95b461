// C++ symbol names.
#pragma once

#include <string>
#include <string_view>

namespace wheelfix::elf {

/// As in source code, and cut short if it is long. A name that is not mangled, or is too intricate, stays as it is.
std::string demangled(const std::string& symbol);

/// The outermost namespace or class of a mangled name, such as "c10::". Any other name as it is.
std::string owner_of(std::string_view symbol);

}  // namespace wheelfix::elf
