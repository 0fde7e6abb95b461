// Checks Python itself: whether it starts, and whether the extension modules of its standard library load.
#pragma once

#include "doctor/fixes.hpp"
#include "wheelfix/resolve/load_models.hpp"

namespace wheelfix::doctor {

/// `program` is the interpreter's executable, or null if there is no valid one.
Findings check_python(const tree::Interpreter& python, const resolve::LibraryPtr& program,
                      const resolve::ExternalLibraries& external, const resolve::SystemLibraries& system_libraries,
                      const Fixes& fixes);

}  // namespace wheelfix::doctor
