// Findings as text, as annotations and as JSON, for `check` and `doctor`.
#pragma once

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "wheelfix/check/check.hpp"

namespace wheelfix::cli {

/// Throws if one of them is wrong.
check::Options make_check_options(const Options& options);

bool passes(const Findings& findings, bool strict);
/// "1 error, 2 warnings".
std::string count_findings(const Findings& findings);
/// The same, where the findings of one cause count as one.
std::string count_causes(const Findings& findings);

/// GitHub shows ten annotations of each severity for a step. So each cause has one, whichever wheels it is in, and the
/// tenth has all that are left.
class Annotations {
 public:
  explicit Annotations(const Options& options) : options_(options) {}

  /// `subject` is the wheel or the distribution.
  void add(const std::string& subject, const Findings& findings);
  void print(Console& console) const;

 private:
  const Options& options_;
  Findings findings_;
  Strings subjects_;  ///< of each finding
};

/// In the format that the options ask for, unless that is JSON. `subject` is the wheel or the distribution.
void print_findings(Console& console, const Options& options, const std::string& subject, Findings findings);
/// The annotation for a wheel that could not be judged.
/// Prints the warnings and notes of a command that writes files, to standard error. `heading` may be empty.
void print_warnings(Console& console, const Options& options, const std::string& heading, Findings findings);
void annotate_failure(Console& console, const std::string& wheel, const Error& error);
Json findings_json(const Findings& findings);

}  // namespace wheelfix::cli
