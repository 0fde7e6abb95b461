// The "resolve" step. Each function simulates loading an installation's roots under a different model of the system.
#pragma once

#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/system_libraries.hpp"

namespace wheelfix::resolve {

/// Loads all roots on a system that has only the policy's libraries, a GPU driver and the installation. If
/// `system_libraries` is given, missing libraries are also looked up there, to show what bundling would add.
Graph load_on_clean_system(const Installation& installation, const ExternalLibraries& external, Workers& workers,
                           SystemLibraries* system_libraries = nullptr);

/// Like `load_on_clean_system`, but loads only `roots`.
Graph load_roots_on_clean_system(const Installation& installation, const std::vector<LibraryPtr>& roots,
                                 const ExternalLibraries& external, Workers& workers);

/// Loads all roots as this system would. The tree must be on disk.
Graph load_on_this_system(const Installation& installation, const ExternalLibraries& external,
                          const SystemLibraries& system_libraries);

/// Like `load_on_this_system`, but LD_LIBRARY_PATH cannot shadow the tree's own libraries, because the tree may later
/// be used where the variable is not set.
Graph load_with_own_first(const Installation& installation, const ExternalLibraries& external,
                          const SystemLibraries& system_libraries);
/// Loads one file using only RPATH and RUNPATH, which may point into the installation or elsewhere on this system.
Graph load_by_search_paths(const LibraryPtr& root, const Installation& installation, const ExternalLibraries& external,
                           SystemLibraries& system_libraries);
/// Loads `roots` as Python would on this system. `python` is the interpreter's real path, or "". The interpreter's
/// DT_RPATH, its own libraries and LD_PRELOAD all take effect.
Graph load_in_python(const Installation& installation, const std::vector<LibraryPtr>& roots,
                     const ExternalLibraries& external, const SystemLibraries& system_libraries,
                     const std::string& python);

/// Loads an executable as this system would when starting it.
Graph load_program(const LibraryPtr& program, const Installation& installation, const ExternalLibraries& external,
                   const SystemLibraries& system_libraries);
/// Guesses which file each name is intended to resolve to, without modelling any real system. The order is: the file
/// that RPATH or RUNPATH finds, then a library of that name in the tree, then a library of this system, for which the
/// directories in `from` are searched first.
Graph load_by_best_guess(const Installation& installation, const ExternalLibraries& external,
                         const SystemLibraries& system_libraries, const Strings& from);

/// Returns the tree's own library that a request most likely refers to, for when RPATH and RUNPATH find none.
std::optional<Resolution> find_by_name(const Installation& installation, const Request& request,
                                       const policy::Platform& platform);

}  // namespace wheelfix::resolve
