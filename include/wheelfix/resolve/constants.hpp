// The string constants of a binary, which show what it opens or imports at run time.
#pragma once

#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

/// Returns the part of the file that has its string constants: `.rodata`, or all of a file without that section. This
/// leaves out symbol names, debug information and GPU code, which may be far larger.
Content string_constants_of(const Library& library);

/// Returns the string constants that are absolute paths. A colon-separated list counts as several paths.
Strings absolute_paths_in(const Library& library);

}  // namespace wheelfix::resolve
