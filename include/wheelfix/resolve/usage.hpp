// Which of a file's symbols come from which of its libraries.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

struct Usage {
  std::vector<const elf::Import*> symbols;
  bool certain = false;  ///< whether no symbols would mean that the library is unused
};

/// Goes by version needs, by the exports of the library if it was found, and otherwise by the catalogue's prefixes.
Usage usage_of(const elf::Facts& file, const Dependency& dependency, const gpu::Catalogue& catalogue);

/// Whether any of these nodes defines a symbol of this name.
bool any_defines(const Load& load, const std::vector<bool>& nodes, const std::string& symbol);

/// The versions and versioned symbols that are wanted of the library behind `edge`, and that nothing loaded has.
Strings lacking_symbols(const Load& load, const Edge& edge, policy::Libc libc);

}  // namespace wheelfix::resolve
