// `--baseline`: the findings of an earlier run of `check`, which do not count again.
#pragma once

#include <map>
#include <set>

#include "wheelfix/check/check.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::check {

class Baseline {
 public:
  /// With no path, it has no findings. Throws unless the file is what `check --format json` prints.
  explicit Baseline(const std::string& path);

  /// Whether the distribution had a finding of this rule in this file, as severe, with all of this one's subjects.
  /// Versions, hashes in names, Python's suffixes, sizes and counts may differ.
  [[nodiscard]] bool has(const wheel::Package& package, const Finding& finding) const;

 private:
  struct Entry {
    std::string distribution;  ///< empty if the wheel's file name did not give it
    Severity severity;
    std::set<std::string> subjects;
    std::string message;

    [[nodiscard]] bool covers(const Finding& finding) const;
  };

  std::multimap<std::pair<Rule, std::string>, Entry> entries_;  ///< by rule and file
};

}  // namespace wheelfix::check
