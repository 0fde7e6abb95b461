// Which library defines each of a file's imported symbols, and which symbols stay undefined.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

struct Usage {
  std::vector<const elf::Import*> symbols;
  bool certain = false;  ///< whether an empty `symbols` proves that the library is unused
};

/// Returns the symbols that `file` imports from a dependency. A symbol is attributed by its version requirement, or
/// else by the library's exports if the library was found, or else by the catalogue's symbol prefixes.
Usage usage_of(const elf::ElfInfo& file, const Dependency& dependency, const gpu::Catalogue& catalogue);

/// A node of a load and its transitive DT_NEEDED dependencies: the libraries that are always searched for its symbols.
struct Scope {
  /// If `cut` is given, the scope is computed as if that edge did not exist.
  Scope(const Load& whole, NodeIndex top, const Edge* cut = nullptr);

  [[nodiscard]] bool defines(const std::string& symbol) const;
  [[nodiscard]] bool lists(const std::string& name) const;

  const Load& load;
  std::vector<bool> nodes;
};

/// Returns the node of the file at a location, or kNoNode.
NodeIndex node_at(const Load& load, const std::string& location);

/// Returns the symbols of `user` that would become undefined if `removed` were dropped and the scope changed from
/// `before` to `after`. They may come from the removed library, or from another that is loaded only through it.
Strings symbols_lost(const Library& user, const Dependency& removed, const Scope& before, const Scope& after,
                     const gpu::Catalogue& catalogue);

/// Returns the versions and versioned symbols that are required from the target of `edge`, and that no loaded library
/// defines.
Strings missing_symbols(const Load& load, const Edge& edge, policy::Libc libc);

using Imports = std::vector<const elf::Import*>;

/// Finds the unversioned imports that nothing in a load defines.
///
/// A library is part of many loads, and nearly always finds its symbols in the same few other libraries. So those
/// libraries are cached, and a later load only has to check that it includes them all.
class UndefinedImports {
 public:
  /// `python` is the minor version of CPython 3, if known.
  UndefinedImports(const Graph& graph, std::optional<unsigned> python);

  /// Calls `visit` for each of the tree's own files in the load that has undefined symbols. Python's and the C
  /// library's symbols count as defined.
  void for_each_in(const Load& load, const std::function<void(NodeIndex, const Imports&)>& visit);

 private:
  struct CachedLookup {
    std::vector<const Library*> definers;
    Imports undefined;  ///< the symbols that were undefined in the load where `definers` were found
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
