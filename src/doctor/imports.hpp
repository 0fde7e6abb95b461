// `doctor --import`: Python decides whether a module imports, and the static findings only explain its answer.
#pragma once

#include "doctor/import_causes.hpp"
#include "wheelfix/doctor/doctor.hpp"

namespace wheelfix::doctor {

struct ImportOutcome {
  /// The findings of the rule `import`, and then the static ones, without the errors that an import has overruled.
  std::vector<StaticFinding> findings;
  ImportCounts counts{};
};

/// Imports the modules that `request` names. A glob matches only in the distributions that `is_selected` accepts.
ImportOutcome check_imports(const Request& request, const tree::Interpreter& python, const CauseContext& context,
                            const std::function<bool(const std::string&)>& is_selected, Workers& workers);

}  // namespace wheelfix::doctor
