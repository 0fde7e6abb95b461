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

/// A node of a load, with all that it needs: the libraries in which its symbols are sure to be sought.
struct Scope {
  /// As it would be without the edge `cut`, if there is one.
  Scope(const Load& whole, NodeIndex top, const Edge* cut = nullptr);

  [[nodiscard]] bool defines(const std::string& symbol) const;
  [[nodiscard]] bool lists(const std::string& name) const;

  const Load& load;
  std::vector<bool> nodes;
};

/// The node of the file at a location, or none.
NodeIndex node_at(const Load& load, const std::string& location);

/// The symbols that `user` would be left without, if `removed` went and its scope were `after`. They may be that
/// library's own, or those of another that only it brings in.
Strings symbols_lost(const Library& user, const Dependency& removed, const Scope& before, const Scope& after,
                     const gpu::Catalogue& catalogue);

/// The versions and versioned symbols that are wanted of the library behind `edge`, and that nothing loaded has.
Strings lacking_symbols(const Load& load, const Edge& edge, policy::Libc libc);

}  // namespace wheelfix::resolve
