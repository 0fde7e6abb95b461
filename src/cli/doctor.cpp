// `doctor`: read an environment, judge it, and print what is wrong with each distribution.
#include "wheelfix/doctor/doctor.hpp"

#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/findings.hpp"
#include "wheelfix/cli/session.hpp"

namespace wheelfix::cli {
namespace {

/// A healthy environment says little, so notes wait for `-v`. What concerns two distributions is told once.
Findings worth_printing(Findings findings, const Options& options, std::set<std::string>& told) {
  std::erase_if(findings, [&](const Finding& it) {
    if (it.severity == Severity::note && options.verbosity == 0) return true;
    return !it.file.empty() && !told.insert(join({it.file, it.message, std::string(name_of(it.severity))}, " ")).second;
  });
  return findings;
}

int examine(Session& session, const std::string& path, const check::Options& gate) {
  const Options& options = session.options;
  const tree::Environment environment = tree::read_environment(path, session.workers);
  session.workers.progress().begin("judge");
  const std::vector<doctor::Diagnosis> diagnoses =
      doctor::diagnose(environment, options.packages, gate, session.catalogue, session.host, session.workers);

  Json distributions = Json::array();
  Findings printed;
  std::set<std::string> told;
  Strings failing;
  for (const auto& [name, version, findings] : diagnoses) {
    const bool ok = passes(findings, options.strict);
    if (!ok) failing.push_back(name);
    distributions.push_back(
        {{"name", name}, {"version", or_null(version)}, {"ok", ok}, {"findings", to_json(findings)}});
    const Findings fresh = worth_printing(findings, options, told);
    print_findings(session.console, options, version.empty() ? name : fmt::format("{} {}", name, version), fresh);
    extend(printed, fresh);
  }
  if (options.json()) print_json(session.console, {{"version", kJsonVersion}, {"distributions", distributions}});
  const std::string verdict = failing.empty() ? "is healthy" : "fails for " + listed(failing);
  session.console.summary(fmt::format("{} {}: {} in {}", path, verdict, count_findings(printed),
                                      counted(diagnoses.size(), "distribution")));
  return failing.empty() ? 0 : 1;
}

}  // namespace

int run_doctor(Session& session) {
  const check::Options gate = gate_options(session.options);
  const Strings& inputs = session.options.inputs;
  return session.for_each(
      inputs.empty() ? Strings{tree::active_environment(session.host.machine())} : inputs,
      [&](const std::string& path) { return examine(session, path, gate); },
      [&](const std::string&, const Error& error) {
        if (!session.options.json()) return;
        print_json(session.console,
                   {{"version", kJsonVersion}, {"distributions", Json::array()}, {"error", error.what()}});
      });
}

}  // namespace wheelfix::cli
