// The `doctor` command: reads an environment, checks it and prints the findings for each distribution.
#include "wheelfix/doctor/doctor.hpp"

#include "cli/commands.hpp"
#include "cli/findings.hpp"
#include "cli/session.hpp"

namespace wheelfix::cli {
namespace {

/// Removes the findings that are already in `reported`, so that one that affects two distributions is printed once.
Findings without_repeats(Findings findings, std::set<std::string>& reported) {
  std::erase_if(findings, [&](const Finding& finding) {
    const Strings key{finding.file, finding.message, join(finding.notes, " "), std::string(name_of(finding.severity))};
    return !finding.file.empty() && !reported.insert(join(key, " ")).second;
  });
  return findings;
}

/// Counts files, because a stub that will be called has two findings.
std::size_t count_stubs(const doctor::DoctorReport& report) {
  std::set<std::string> files;
  for (const doctor::Diagnosis& diagnosis : report.diagnoses) {
    for (const Finding& finding : diagnosis.findings) {
      if (finding.rule == Rule::stub) files.insert(finding.file);
    }
  }
  return files.size();
}

std::string result_line(const std::string& path, const Strings& failing, const Findings& printed,
                        std::size_t package_count) {
  const std::string packages = pluralize(package_count, "package");
  if (!failing.empty())
    return fmt::format("{}: {} of {} failed ({}): {}", path, failing.size(), packages, format_list(failing),
                       count_findings(printed));
  const auto warnings = static_cast<std::size_t>(std::ranges::count(printed, Severity::warning, &Finding::severity));
  return warnings == 0
             ? fmt::format("{}: no errors found in {}", path, packages)
             : fmt::format("{}: no errors found in {}, but {}", path, packages, pluralize(warnings, "warning"));
}

/// Prints the lines that follow the result, which say what it does not cover.
void print_caveats(Console& console, const doctor::DoctorReport& report, std::size_t hidden_notes) {
  console.summary("  nothing was imported or run, so errors in Python code are not detected");
  if (hidden_notes != 0) {
    console.summary(fmt::format("  pass `-v` to show {}; notes can explain why an optional feature fails to load",
                                pluralize(hidden_notes, "note")));
  }
  if (const std::size_t stubs = count_stubs(report); stubs == 1) {
    console.summary("  1 library was replaced with a stub by `slim` or `--stub`; calling it aborts the process");
  } else if (stubs > 1) {
    console.summary(fmt::format(
        "  {} libraries were replaced with stubs by `slim` or `--stub`; calling one aborts the process", stubs));
  }
  if (report.unchecked != 0) {
    console.summary(fmt::format("  skipped {}: executables and libraries for other platforms are not checked",
                                pluralize(report.unchecked, "file")));
  }
}

/// Checks one environment, appends its results to the JSON array `distributions`, and returns the exit code. If
/// `is_one_of_many` is set, each result includes the environment's path.
int diagnose_environment(Session& session, const std::string& path, const check::Options& check_options,
                         bool is_one_of_many, Json& distributions) {
  const Options& options = session.options;
  const tree::Environment environment =
      tree::read_environment(path, session.system_libraries.system(), session.workers);
  session.workers.progress().begin("check");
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
    Findings new_findings = without_repeats(findings, reported);
    // Notes are shown only with `-v`, to keep the output short for a working environment.
    if (options.verbosity == 0)
      hidden += std::erase_if(new_findings, [](const Finding& finding) {
        return finding.severity == Severity::note && finding.kind != "no-driver";
      });
    print_findings(session.console, options, version.empty() ? name : fmt::format("{} {}", name, version),
                   new_findings);
    extend(printed, new_findings);
  }
  session.console.summary(result_line(path, failing, printed, report.diagnoses.size()));
  print_caveats(session.console, report, hidden);
  return failing.empty() ? 0 : 1;
}

Strings select_environments(const Strings& inputs, const System& system) {
  const Sysroot& root = system.root;
  if (inputs.empty())
    return root.is_real_root() ? Strings{tree::active_environment(system)} : tree::find_environments(system);
  if (root.real_path(root.absolute(inputs[0])) == "/") return tree::find_environments(system);
  if (root.is_real_root() && tree::is_file_system(inputs[0])) {
    throw usage_error("`{}` is the root file system of another system, not an environment", inputs[0])
        .with_note("without `--root`, its packages would be checked against this system's libraries")
        .with_hint(fmt::format("run `wheelfix doctor --root {}`", shell_word(inputs[0])));
  }
  return inputs;
}

}  // namespace

int run_doctor(Session& session) {
  const check::Options check_options = make_check_options(session.options);
  const Strings environments = select_environments(session.options.inputs, session.system_libraries.system());
  Json report{{"version", kJsonVersion}, {"distributions", Json::array()}};
  const int status = session.for_each(
      environments,
      [&](const std::string& path) {
        return diagnose_environment(session, path, check_options, environments.size() > 1, report["distributions"]);
      },
      [&](const std::string&, const Error& error) { report["error"] = error.full_text(); });
  if (session.options.json()) print_json(session.console, report);
  return status;
}

}  // namespace wheelfix::cli
