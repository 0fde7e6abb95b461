// The warnings of `bundle`, and the errors that the user can override.
#pragma once

#include "bundle/closure.hpp"
#include "wheelfix/bundle/options.hpp"

namespace wheelfix::bundle {

/// Throws `finding` as an error, or with `--force` returns it. Use this if the output would be broken.
Finding refuse_unless_forced(const Finding& finding, const Options& options);
/// Throws `finding` as an error, or with `--missing-ok` returns it. Use this if an option cannot be applied.
Finding refuse_unless_missing_ok(const Finding& finding, const Options& options);

/// Reports options that matched nothing, libraries that users must install, and possible dlopen dependencies.
Findings find_warnings(const Closure& closure, const resolve::ExternalLibraries& external, const Options& options,
                       const std::vector<ExternalWheels::DlopenCandidate>& dlopen_candidates);

/// Reports libraries that load once bundled but then misbehave: those with a `[[caution]]` in the catalogue, and
/// duplicates of what a requirement provides. Throws for those that are certain to fail.
Findings find_known_issues(const tree::Tree& wheel, const Closure& closure, const resolve::ExternalLibraries& external,
                           const Options& options);

}  // namespace wheelfix::bundle
