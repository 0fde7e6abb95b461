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

std::string result_line(const std::string& path, const doctor::DoctorReport& report, bool strict,
                        const Findings& printed) {
  Strings failing;
  std::size_t count = 0;
  for (const doctor::Diagnosis& diagnosis : report.diagnoses) {
    if (!diagnosis.is_package) continue;
    ++count;
    if (!passes(diagnosis.findings, strict)) failing.push_back(diagnosis.name);
  }
  const std::string packages = pluralize(count, "package");
  if (!failing.empty())
    return fmt::format("{}: {} of {} failed ({}): {}", path, failing.size(), packages, format_list(failing),
                       count_findings(printed));
  if (!passes(printed, strict))
    return fmt::format("{}: failed with {} ({} checked)", path, count_findings(printed), packages);
  if (report.is_empty) return fmt::format("{}: no packages found", path);
  const auto warnings = static_cast<std::size_t>(std::ranges::count(printed, Severity::warning, &Finding::severity));
  return warnings == 0
             ? fmt::format("{}: no errors found in {}", path, packages)
             : fmt::format("{}: no errors found in {}, but {}", path, packages, pluralize(warnings, "warning"));
}

/// Prints the lines that follow the result, which say what it covers and what it does not.
void print_caveats(Session& session, const std::string& path, const doctor::DoctorReport& report,
                   std::size_t hidden_notes) {
  Console& console = session.console;
  if (report.imports.tried != 0) {
    console.summary(fmt::format("  checked libraries, symbols, files and requirements, and imported {} of {}",
                                report.imports.tried - report.imports.failed,
                                pluralize(report.imports.tried, "module")));
  } else {
    console.summary("  checked libraries, symbols, files and requirements; nothing was imported or run");
  }
  if (session.options.imports.empty() && !report.is_empty) {
    console.summary(
        session.options.root.empty()
            ? fmt::format("  to detect errors in Python code too, run `wheelfix doctor --import '*' {}`",
                          shell_word(path))
            : fmt::format("  to detect errors in Python code too, run `wheelfix doctor --import '*' {}` in a container",
                          shell_word(path)));
  }
  if (hidden_notes != 0) {
    console.summary(fmt::format("  pass `-v` to show {}; notes can explain why an optional feature fails to load",
                                pluralize(hidden_notes, "note")));
  }
  if (const std::size_t stubs = count_stubs(report); stubs == 1) {
    console.summary("  1 library was replaced with a stub by `slim` or `--stub`; calls to it fail");
  } else if (stubs > 1) {
    console.summary(
        fmt::format("  {} libraries were replaced with stubs by `slim` or `--stub`; calls to them fail", stubs));
  }
  if (report.unchecked != 0) {
    console.summary(fmt::format("  skipped {}: executables and libraries for other platforms are not checked",
                                pluralize(report.unchecked, "file")));
  }
}

/// Prints one environment's report, appends it to the JSON array `distributions`, and returns the exit code. If
/// `is_one_of_many` is set, each entry includes the environment's path.
int print_report(Session& session, const std::string& path, const doctor::DoctorReport& report, bool is_one_of_many,
                 Json& distributions) {
  const Options& options = session.options;
  Findings printed;
  std::size_t hidden = 0;
  std::set<std::string> reported;
  int status = 0;
  for (const auto& [name, version, findings, is_package] : report.diagnoses) {
    const bool ok = passes(findings, options.strict);
    if (!ok) status = 1;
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
  session.console.summary(result_line(path, report, options.strict, printed));
  print_caveats(session, path, report, hidden);
  return status;
}

/// Returns true if the environments must be searched for, because the input is a whole file system.
bool is_search(const Strings& inputs, const Sysroot& root) {
  return inputs.empty() ? !root.is_real_root() : root.real_path(root.absolute(inputs[0])) == "/";
}

Strings select_environments(const Strings& inputs, const System& system) {
  const Sysroot& root = system.root;
  if (is_search(inputs, root)) return tree::find_environments(system);
  if (inputs.empty()) return {tree::active_environment(system)};
  if (root.is_real_root() && tree::is_file_system(inputs[0])) {
    throw usage_error("`{}` is the root file system of another system, not an environment", inputs[0])
        .with_note("without `--root`, its packages would be checked against this system's libraries")
        .with_hint(fmt::format("run `wheelfix doctor --root {}`", shell_word(inputs[0])));
  }
  return inputs;
}

}  // namespace

int run_doctor(Session& session) {
  const Options& options = session.options;
  const System& system = session.system_libraries.system();
  const doctor::Request request{make_check_options(options), options.packages, options.imports,
                                std::chrono::seconds(options.import_timeout)};
  const Strings environments = select_environments(options.inputs, system);
  if (is_search(options.inputs, system.root)) {
    session.console.summary(fmt::format("{}; found {}", tree::describe_environment_search(),
                                        format_list(environments, environments.size())));
  }
  Json json{{"version", kJsonVersion}, {"distributions", Json::array()}};
  std::size_t empty = 0;
  const auto diagnose = [&](const std::string& path) {
    const tree::Environment environment = tree::read_environment(path, system, session.workers);
    session.workers.progress().begin("check");
    const doctor::DoctorReport report =
        doctor::diagnose(environment, request, session.catalogue, session.system_libraries, session.workers);
    // One of an image's environments may well be empty. If all are, the check was given the wrong place.
    const bool has_errors = std::ranges::any_of(
        report.diagnoses, [](const doctor::Diagnosis& diagnosis) { return !passes(diagnosis.findings, false); });
    if (report.is_empty && !has_errors && report.imports.tried == 0 && ++empty == environments.size()) {
      throw input_error("no packages found in {}", format_list(environments))
          .with_hint("pass the environment that the packages were installed into");
    }
    return print_report(session, path, report, environments.size() > 1, json["distributions"]);
  };
  const int status = session.for_each(
      environments, diagnose, [&](const std::string&, const Error& error) { json["error"] = error.full_text(); });
  if (options.json()) print_json(session.console, json);
  return status;
}

}  // namespace wheelfix::cli
