// `doctor`: read an environment, judge it, and print what is wrong with each distribution.
#include "wheelfix/doctor/doctor.hpp"

#include "cli/commands.hpp"
#include "cli/findings.hpp"
#include "cli/session.hpp"

namespace wheelfix::cli {
namespace {

/// A healthy environment says little, so notes wait for `-v`. What concerns two distributions is told once.
Findings worth_printing(Findings findings, const Options& options, std::set<std::string>& reported) {
  std::erase_if(findings, [&](const Finding& finding) {
    if (finding.severity == Severity::note && options.verbosity == 0) return true;
    return !finding.file.empty() &&
           !reported.insert(join({finding.file, finding.message, std::string(name_of(finding.severity))}, " ")).second;
  });
  return findings;
}

std::string summary_of(const std::string& path, const Strings& failing, const Findings& printed, std::size_t hidden,
                       const doctor::DoctorReport& report) {
  Strings besides;
  if (hidden != 0)
    besides.push_back(pluralize(hidden, "note") + " that `-v` shows, as on optional parts that do not load");
  std::size_t stubs = 0;
  for (const doctor::Diagnosis& diagnosis : report.diagnoses)
    stubs += std::ranges::count(diagnosis.findings, Rule::stub, &Finding::rule);
  if (stubs != 0) besides.push_back(pluralize(stubs, "stub") + " that must not be called");
  if (report.unjudged != 0)
    besides.push_back(pluralize(report.unjudged, "program or foreign library", "programs or foreign libraries") +
                      " not judged");
  return fmt::format("{} {}: {} in {}{}{}", path, failing.empty() ? "is healthy" : "fails for " + format_list(failing),
                     count_findings(printed), pluralize(report.diagnoses.size(), "distribution"),
                     besides.empty() ? "" : "; ", join(besides, "; "));
}

/// Adds to the JSON's `distributions`. With `is_one_of_many`, each says where it is.
int diagnose_environment(Session& session, const std::string& path, const check::Options& check_options,
                         bool is_one_of_many, Json& distributions) {
  const Options& options = session.options;
  const tree::Environment environment =
      tree::read_environment(path, session.system_libraries.machine(), session.workers);
  session.workers.progress().begin("judge");
  const doctor::DoctorReport report = doctor::diagnose(environment, options.packages, check_options, session.catalogue,
                                                       session.system_libraries, session.workers);

  Findings printed;
  std::size_t hidden = 0;
  std::set<std::string> reported;
  Strings failing;
  for (const auto& [name, version, findings] : report.diagnoses) {
    const bool ok = passes(findings, options.strict);
    if (!ok) failing.push_back(name);
    distributions.push_back(
        {{"name", name}, {"version", or_null(version)}, {"ok", ok}, {"findings", findings_json(findings)}});
    if (is_one_of_many) distributions.back()["environment"] = path;
    if (options.verbosity == 0) hidden += std::ranges::count(findings, Severity::note, &Finding::severity);
    const Findings new_findings = worth_printing(findings, options, reported);
    print_findings(session.console, options, version.empty() ? name : fmt::format("{} {}", name, version),
                   new_findings);
    extend(printed, new_findings);
  }
  session.console.summary(summary_of(path, failing, printed, hidden, report));
  return failing.empty() ? 0 : 1;
}

Strings select_environments(const Strings& inputs, const System& system) {
  const Sysroot& root = system.root;
  if (inputs.empty())
    return root.is_ours() ? Strings{tree::active_environment(system)} : tree::find_environments(system);
  if (root.real_path(root.absolute(inputs[0])) == "/") return tree::find_environments(system);
  if (root.is_ours() && tree::is_file_system(inputs[0])) {
    throw usage_error("`{}` is another machine's file system, and would be judged by this one's libraries", inputs[0])
        .with_hint(fmt::format("pass `--root {}`", shell_word(inputs[0])));
  }
  return inputs;
}

}  // namespace

int run_doctor(Session& session) {
  const check::Options check_options = make_check_options(session.options);
  const Strings environments = select_environments(session.options.inputs, session.system_libraries.machine());
  Json report{{"version", kJsonVersion}, {"distributions", Json::array()}};
  const int status = session.for_each(
      environments,
      [&](const std::string& path) {
        return diagnose_environment(session, path, check_options, environments.size() > 1, report["distributions"]);
      },
      [&](const std::string&, const Error& error) { report["error"] = error.what(); });
  if (session.options.json()) print_json(session.console, report);
  return status;
}

}  // namespace wheelfix::cli
