// `--baseline`: the findings of an earlier run of `check`, which do not count again.
#pragma once

#include <map>
#include <set>

#include "wheelfix/check/finding.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::cli {

class Baseline {
 public:
  /// With no path, it has no findings. Throws unless the file is what `check --format json` prints.
  explicit Baseline(const std::string& path);

  /// Whether the distribution had a finding of this rule in this file, as severe, that named all that this one names.
  /// Versions, hashes in names, Python's suffixes, sizes and counts may differ.
  [[nodiscard]] bool has(const wheel::Package& package, const check::Finding& finding) const;

 private:
  struct Known {
    std::string distribution;  ///< empty if the wheel's name did not tell
    check::Severity severity;
    std::set<std::string> names;
  };

  std::multimap<std::pair<std::string, std::string>, Known> known_;  ///< by rule and file
};

}  // namespace wheelfix::cli
