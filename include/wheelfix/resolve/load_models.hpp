// The "resolve" step: an installation's roots, loaded as one machine or another would.
#pragma once

#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/system_libraries.hpp"

namespace wheelfix::resolve {

/// A machine that has nothing but the platform's libraries, a driver, and the installation.
/// With a `host`, what is missing there is sought on this machine too, to tell what bundling would bring.
Graph load_on_clean_system(const Installation& installation, const ExternalLibraries& external, Workers& workers,
                           SystemLibraries* system_libraries = nullptr);

/// Only these roots, on a clean machine.
Graph load_roots_on_clean_system(const Installation& installation, const std::vector<LibraryPtr>& roots,
                                 const ExternalLibraries& external, Workers& workers);

/// This machine, for a tree that lies on it.
Graph load_on_this_system(const Installation& installation, const ExternalLibraries& external,
                          const SystemLibraries& system_libraries);

/// The same, but LD_LIBRARY_PATH does not hide a library of the tree's: the tree may be taken to where that is not set.
Graph load_with_own_first(const Installation& installation, const ExternalLibraries& external,
                          const SystemLibraries& system_libraries);
/// One file, and what search paths alone lead it to: in the installation, or on this machine.
Graph load_by_search_paths(const LibraryPtr& root, const Installation& installation, const ExternalLibraries& external,
                           SystemLibraries& system_libraries);
/// These roots alone, as Python would load them on this machine. `python` is its real path, or "". Its DT_RPATH, its
/// own libraries and LD_PRELOAD count too.
Graph load_in_python(const Installation& installation, const std::vector<LibraryPtr>& roots,
                     const ExternalLibraries& external, const SystemLibraries& system_libraries,
                     const std::string& python);

/// A program of this machine, as it would start.
Graph load_program(const LibraryPtr& program, const Installation& installation, const ExternalLibraries& external,
                   const SystemLibraries& system_libraries);
/// No machine, but the best guess at which file each name is meant to lead to: the one that the search path reaches,
/// or else one of the tree's by its name, or else one of this machine's, first from the directories `from`.
Graph load_by_best_guess(const Installation& installation, const ExternalLibraries& external,
                         const SystemLibraries& system_libraries, const Strings& from);

/// The tree's own library that a request most likely means, where no search path leads to one.
std::optional<Resolution> find_by_name(const Installation& installation, const Request& request,
                                       const policy::Platform& platform);

}  // namespace wheelfix::resolve
