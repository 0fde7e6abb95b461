// Findings as text, as annotations and as JSON, for `check` and `doctor`.
#pragma once

#include "wheelfix/check/check.hpp"
#include "wheelfix/cli/json.hpp"
#include "wheelfix/cli/options.hpp"

namespace wheelfix::cli {

/// Throws if one of them is wrong.
check::Options gate_options(const Options& options);

bool passes(const Findings& findings, bool strict);
/// "1 error, 2 warnings".
std::string count_findings(const Findings& findings);

/// In the format that the options ask for, unless that is JSON. `subject` is the wheel or the distribution.
void print_findings(Console& console, const Options& options, const std::string& subject, Findings findings);
/// The annotation for a wheel that could not be judged.
void annotate_failure(Console& console, const std::string& wheel, const Error& error);
Json to_json(const Findings& findings);

}  // namespace wheelfix::cli
