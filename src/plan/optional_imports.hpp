// Which imported symbols come from an optional library.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::plan {

/// For one file, each optional library in its DT_NEEDED, with the functions that the library's shim must define.
using OptionalImports = std::map<std::string, std::vector<elf::Import>>;

/// Returns the imports of each file that depends on an optional library and may be edited, by the file's name. Throws
/// if a shim could not make some file load without the library.
std::map<std::string, OptionalImports> find_optional_imports(const resolve::Installation& installation,
                                                             const Edits& step, const Context& context);

}  // namespace wheelfix::plan
