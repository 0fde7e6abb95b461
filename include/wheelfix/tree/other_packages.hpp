// The distributions passed with `--with`: wheels, directories of wheels, and environments.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

class OtherPackages {
 public:
  /// Throws if a path is not a wheel, a directory of wheels or an environment.
  OtherPackages(const Strings& paths, const gpu::Catalogue& catalogue);

  /// Returns the distributions to check `wheels` against: every wheel that was passed explicitly, and one version of
  /// each other distribution that is installed or is related to `wheels`. That version has tags compatible with
  /// `package`. Among several, one that satisfies the requirements of `package` is preferred.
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
