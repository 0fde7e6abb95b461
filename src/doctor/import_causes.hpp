// Explains a failed import by what the files show about the packages that are involved in it.
#pragma once

#include "doctor/fixes.hpp"
#include "doctor/import_names.hpp"
#include "doctor/import_run.hpp"

namespace wheelfix::doctor {

/// A finding of the checks that run nothing, with its hints.
struct StaticFinding {
  Finding finding;
  std::string distribution;    ///< empty if the finding is about Python itself
  resolve::LibraryPtr root{};  ///< the file that cannot load because of it, if there is one
};

struct Explanation {
  Strings notes{};
  Hints hints{};
  /// The distributions in the traceback or in the message, and "" if a finding about Python itself is a cause.
  Strings involved{};
};

struct CauseContext {
  const Fixes& fixes;
  const InstalledModules& modules;
  const std::vector<StaticFinding>& findings;
  wheel::MarkerEnvironment markers;
};

Explanation explain_failure(const ImportResult& result, const CauseContext& context);

/// Returns the module that the final exception, or else one of its causes, says was not found, or "".
std::string missing_module_of(const Traceback& traceback);
/// Returns true if the finding predicts that an import fails, as opposed to a later call or a kernel.
bool predicts_import_failure(const Finding& finding, const resolve::Installation& installation);

}  // namespace wheelfix::doctor
