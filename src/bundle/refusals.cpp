#include "wheelfix/bundle/refusals.hpp"

namespace wheelfix::bundle {
namespace {

Error refusal(Finding finding, std::string_view flag) {
  finding.severity = Severity::error;
  if (!finding.hint.empty()) finding.hint += finding.hint.ends_with('?') ? " " : "; ";
  finding.hint += fmt::format("`{}` bundles the wheel all the same", flag);
  return refused("{}", finding.message).with_hint(finding.hint).with_findings({finding});
}

}  // namespace

Finding refuse_unless_forced(const Finding& finding, const Options& options) {
  if (!options.force) throw refusal(finding, "--force");
  return finding;
}

Finding refuse_unless_missing_ok(const Finding& finding, const Options& options) {
  if (!options.missing_ok) throw refusal(finding, "--missing-ok");
  return finding;
}

}  // namespace wheelfix::bundle
