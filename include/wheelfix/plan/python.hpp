// The Python that a bundle may need: a module that preloads libraries, and launchers for programs.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

/// Makes each top-level package load the bundled and linked libraries when it is imported.
void add_preload(resolve::Contents& contents, const Closure& closure, const Linker& linker,
                 const gpu::Catalogue& catalogue);

/// A script that runs the program at this path under site-packages.
std::string launcher_for(const std::string& path);

/// Where a statement can go in a module: after its comments, docstring and `__future__` imports.
std::size_t after_preamble(std::string_view source);

}  // namespace wheelfix::plan
