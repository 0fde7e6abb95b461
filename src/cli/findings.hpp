// Prints findings as text, GitHub annotations or JSON.
#pragma once

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "wheelfix/check/check.hpp"

namespace wheelfix::cli {

/// Converts the command's options to those of the `check` module. Throws if one is invalid.
check::Options make_check_options(const Options& options);

bool passes(const Findings& findings, bool strict);
/// Returns a count such as "1 error, 2 warnings".
std::string count_findings(const Findings& findings);
/// Like `count_findings`, but findings with the same cause count as one.
std::string count_causes(const Findings& findings);

/// Collects findings and prints them as GitHub Actions annotations. GitHub shows only ten of each severity per step, so
/// each cause gets one annotation across all wheels, and the tenth lists all remaining causes.
class Annotations {
 public:
  explicit Annotations(const Options& options) : options_(options) {}

  /// `subject` is the wheel or the distribution.
  void add(const std::string& subject, const Findings& findings);
  void print(Console& console) const;

 private:
  const Options& options_;
  Findings findings_;
  Strings subjects_;  ///< the wheel or distribution of each entry in `findings_`
};

/// Prints findings as text or annotations, and nothing for `--format json`. `subject` is the wheel or the distribution.
void print_findings(Console& console, const Options& options, const std::string& subject, Findings findings);
/// Prints the warnings and notes of a command that writes files, to standard error. `heading` may be empty.
void print_warnings(Console& console, const Options& options, const std::string& heading, Findings findings);
/// Prints the annotation for a wheel that could not be checked.
void annotate_failure(Console& console, const std::string& wheel, const Error& error);
Json findings_json(const Findings& findings);

}  // namespace wheelfix::cli
