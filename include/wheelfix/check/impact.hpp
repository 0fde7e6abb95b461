// Decides how much each finding matters to someone who installs a package. `doctor` and `check --together` both use
// this, so they agree.
//
// A wheel's author needs to know about every file that cannot load. A user only cares about what breaks an import,
// and working environments are full of backends and plugins that cannot load and never need to.
#pragma once

#include "wheelfix/check/failure_cause.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::check {

struct Impact {
  /// The finding, with its severity for a user. If it stops a file from loading, its last note explains that severity.
  Finding finding;
  std::string distribution;             ///< the affected distribution
  const resolve::Load* load = nullptr;  ///< null for a finding about the distribution or an unreadable file
  FailureCause cause{};
};

struct Assessment {
  resolve::Graph referenced;    ///< loads of extension modules, and of libraries that Python code names
  resolve::Graph unreferenced;  ///< loads of libraries that nothing is known to load, which may be plugins
  std::vector<Impact> impacts{};
};

/// An installation, and the means to simulate loading it on one system.
struct AssessmentInput {
  const resolve::Installation& installation;
  const resolve::ExternalLibraries& external;
  const System& system;
  const Options& options;
  Workers& workers;
  std::function<resolve::Graph(const std::vector<resolve::LibraryPtr>& roots)> load;
  std::function<bool(const std::string& distribution)> is_selected = [](const std::string&) { return true; };
};

/// Runs the load rules and the rules on distributions. Executables, files for other platforms and vendor libraries are
/// checked only where something that Python loads depends on them.
Assessment assess(const AssessmentInput& input);

}  // namespace wheelfix::check
