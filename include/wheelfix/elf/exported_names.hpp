// The names of a library's exports, of which its facts keep only hashes.
#pragma once

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

/// Without the weak ones, which are instances of templates and inline functions that come and go with each build.
Strings exported_names(const Content& content);

}  // namespace wheelfix::elf
