// Which of a file's symbols come from one of its libraries.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/loader.hpp"

namespace wheelfix::resolve {

struct Usage {
  std::vector<const elf::Import*> symbols;
  bool certain = false;  ///< whether no symbols would mean that the library is unused
};

/// Goes by version needs, by the exports of `provider` if there is one, and otherwise by the catalogue's prefixes.
Usage usage_of(const elf::Facts& file, const std::string& name, const Library* provider,
               const gpu::Catalogue& catalogue);

/// The versions and versioned symbols that are wanted of the library behind `edge`, and that nothing loaded has.
Strings lacking_symbols(const Load& load, const Edge& edge, policy::Libc libc);

/// Finds what serves a needed library, if anything at hand does.
using Lookup = std::function<LibraryPtr(const std::string& name)>;

/// The symbols that a file would lose with only the `staying` libraries: those from `name`, or from what it loads.
std::vector<const elf::Import*> lost_symbols(const elf::Facts& file, const std::string& name, const Strings& staying,
                                             const Lookup& lookup, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
