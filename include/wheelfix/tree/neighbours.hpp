// The distributions that `--with` names: wheels, directories of wheels, and environments.
#pragma once

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

class Neighbours {
 public:
  /// Throws if a path is none of the three.
  explicit Neighbours(const Strings& paths);

  /// All that were named one by one. Of the others, one version of each distribution but this one: one whose tags suit
  /// the package, and if there is a choice, one that it admits.
  [[nodiscard]] std::vector<Tree> beside(const wheel::Package& package) const;

 private:
  std::vector<Tree> named_;
  std::vector<Tree> offered_;
};

}  // namespace wheelfix::tree
