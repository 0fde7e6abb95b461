// The distributions that `--with` names: wheels, directories of wheels, and environments.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

class OtherPackages {
 public:
  /// Throws if a path is none of the three.
  OtherPackages(const Strings& paths, const gpu::Catalogue& catalogue);

  /// The distributions to check `wheels` with: all that were named one by one, and one version of each other that is
  /// installed or is related to the wheels. That version's tags suit `package`, and if there is a choice, `package`
  /// accepts it.
  [[nodiscard]] std::vector<Tree> select(const wheel::Package& package, const std::vector<Tree>& wheels) const;

 private:
  void add_candidate(Tree tree, const gpu::Catalogue& catalogue);
  [[nodiscard]] std::set<std::size_t> related_to(const std::vector<Tree>& wheels) const;

  std::vector<Tree> explicit_;
  std::vector<Tree> candidates_;
  std::set<std::size_t> always_related_;
  std::map<std::string, std::set<std::size_t>> by_key_;  ///< indices into `candidates_`
};

}  // namespace wheelfix::tree
