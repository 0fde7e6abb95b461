// The imports without a version that nothing in a load defines.
//
// A library is part of many loads, and nearly always finds its symbols in the same few others. So those are
// remembered, and a later load need only have them all.
#pragma once

#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

using Imports = std::vector<const elf::Import*>;

class UndefinedImports {
 public:
  /// `python` is the minor release of CPython 3, if that is known.
  UndefinedImports(const Graph& graph, std::optional<unsigned> python);

  /// Calls `visit` for each own file of the load that has any. Python's and the C library's symbols count as defined.
  void for_each_in(const Load& load, const std::function<void(NodeIndex, const Imports&)>& visit);

 private:
  struct Known {
    std::vector<const Library*> definers;
    Imports undefined;  ///< in the load that had those definers
  };

  [[nodiscard]] Known look_up(const Library& library, const Load& load) const;
  const std::vector<const Library*>& all_definers(const std::string& symbol);

  policy::Libc libc_;
  std::optional<unsigned> python_;
  std::vector<LibraryPtr> global_;
  std::unordered_set<const Library*> everything_;
  std::unordered_map<const Library*, Known> known_;
  std::unordered_map<std::string, std::vector<const Library*>> definers_;
};

}  // namespace wheelfix::resolve
