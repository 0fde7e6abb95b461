// Keeps symbol versions in step with DT_NEEDED. A version need that names a library which is not loaded kills the
// process on an assertion in ld.so.
#pragma once

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/elf/strings.hpp"
#include "wheelfix/elf/tables.hpp"

namespace wheelfix::elf {

/// Renames and drops version needs in place, and updates `image` to match. `removed` lists libraries that are gone.
Content edit_versions(const Content& content, Image& image, const Tables& tables, StringTable& strings,
                      const Changes& changes, const Strings& removed);

}  // namespace wheelfix::elf
