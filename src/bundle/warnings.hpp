// What `bundle` refuses, and what it warns about.
#pragma once

#include "bundle/closure.hpp"
#include "wheelfix/bundle/options.hpp"

namespace wheelfix::bundle {

// What `bundle` refuses unless the user says that it is meant.

/// For a result that would be wrong. With `--force` it returns the finding, as a warning.
Finding refuse_unless_forced(const Finding& finding, const Options& options);
/// For an option that cannot be carried out. With `--missing-ok` it returns the finding, as a warning.
Finding refuse_unless_missing_ok(const Finding& finding, const Options& options);

// What a user should hear about a bundle that succeeded.

Findings find_warnings(const Closure& closure, const resolve::ExternalLibraries& external, const Options& options,
                       const std::vector<ExternalWheels::DlopenCandidate>& dlopen_candidates);

// Libraries that load after bundling, and then do not work as they did.

/// Those that the catalogue warns of, and second copies of what a requirement brings. Refuses those that are sure to
/// fail.
Findings find_known_issues(const tree::Tree& wheel, const Closure& closure, const resolve::ExternalLibraries& external,
                           const Options& options);

}  // namespace wheelfix::bundle
