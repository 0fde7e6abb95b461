// Which library defines each of a file's imported symbols, and which symbols stay undefined.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

// Which of a file's symbols come from which of its libraries.

struct Usage {
  std::vector<const elf::Import*> symbols;
  bool certain = false;  ///< whether no symbols would mean that the library is unused
};

/// Goes by version needs, by the exports of the library if it was found, and otherwise by the catalogue's prefixes.
Usage usage_of(const elf::ElfInfo& file, const Dependency& dependency, const gpu::Catalogue& catalogue);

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
Strings missing_symbols(const Load& load, const Edge& edge, policy::Libc libc);

// The imports without a version that nothing in a load defines.
//
// A library is part of many loads, and nearly always finds its symbols in the same few others. So those are
// remembered, and a later load need only have them all.

using Imports = std::vector<const elf::Import*>;

class UndefinedImports {
 public:
  /// `python` is the minor release of CPython 3, if that is known.
  UndefinedImports(const Graph& graph, std::optional<unsigned> python);

  /// Calls `visit` for each own file of the load that has any. Python's and the C library's symbols count as defined.
  void for_each_in(const Load& load, const std::function<void(NodeIndex, const Imports&)>& visit);

 private:
  struct CachedLookup {
    std::vector<const Library*> definers;
    Imports undefined;  ///< in the load that had those definers
  };

  [[nodiscard]] CachedLookup look_up(const Library& library, const Load& load) const;
  const std::vector<const Library*>& all_definers(const std::string& symbol);

  policy::Libc libc_;
  std::optional<unsigned> python_;
  std::vector<LibraryPtr> global_;
  std::unordered_set<const Library*> all_libraries_;
  std::unordered_map<const Library*, CachedLookup> lookups_;
  std::unordered_map<std::string, std::vector<const Library*>> definers_;
};

}  // namespace wheelfix::resolve
