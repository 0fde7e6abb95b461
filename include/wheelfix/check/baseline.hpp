// `--baseline`: the findings of an earlier `check` run, which are not reported again.
#pragma once

#include <map>
#include <set>

#include "wheelfix/check/check.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::check {

class Baseline {
 public:
  /// An empty path gives an empty baseline. Throws unless the file is a report from `check --format json`.
  explicit Baseline(const std::string& path);

  /// Returns true if the baseline has a finding with the same distribution, rule and file, at least the same severity,
  /// and all of this finding's subjects. Versions, hashes in names, extension suffixes, sizes and counts may differ.
  [[nodiscard]] bool has(const wheel::Package& package, const Finding& finding) const;

 private:
  struct Entry {
    std::string distribution;  ///< empty if the wheel's file name could not be parsed
    Severity severity;
    std::set<std::string> subjects;
    std::string message;

    [[nodiscard]] bool covers(const Finding& finding) const;
  };

  std::multimap<std::pair<Rule, std::string>, Entry> entries_;  ///< keyed by rule and file
};

}  // namespace wheelfix::check
