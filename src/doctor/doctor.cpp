#include "wheelfix/doctor/doctor.hpp"

#include "doctor/imports.hpp"
#include "doctor/python_checks.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::LibraryPtr;

bool matches_packages(const Strings& packages, const std::string& name) {
  return packages.empty() || std::ranges::any_of(packages, [&](const std::string& glob) {
           return matches(replace_all(replace_all(lower(glob), "_", "-"), ".", "-"), name);
         });
}

policy::Platform platform_of(const tree::Environment& environment, const LibraryPtr& python) {
  if (python) return resolve::platform_of(*python->file);
  const auto native = std::ranges::find_if(environment.sites, &tree::Tree::has_elf);
  return resolve::platform_of(native == environment.sites.end() ? environment.sites.front() : *native);
}

/// Throws if a glob of `--package` matches nothing.
void require_matches(const Strings& packages, const resolve::Installation& installation) {
  for (const std::string& glob : packages) {
    const auto is_match = [&](const resolve::Distribution& distribution) {
      return distribution.package != nullptr && matches_packages({glob}, distribution.name);
    };
    if (std::ranges::any_of(installation.distributions(), is_match)) continue;
    throw usage_error("`--package {}` does not match any installed package", glob)
        .with_hint("pass a name that `pip list` shows, or a glob that matches one");
  }
}

/// Returns the interpreter's executable, or null if it is missing or is a script.
LibraryPtr open_program(const tree::Interpreter& python, resolve::SystemLibraries libraries) {
  const LibraryPtr program =
      python.launcher.empty() ? nullptr : libraries.open(libraries.system().root.real_path(python.launcher));
  return program && program->is_valid_elf() ? program : nullptr;
}

bool has_metadata(const resolve::Distribution& distribution) {
  return distribution.package != nullptr && !distribution.package->dist_info.empty();
}

bool has_code(const resolve::Distribution& distribution) {
  return std::ranges::any_of(distribution.files, [](const tree::FilePtr& file) {
    // uv and virtualenv put this file in every environment.
    if (file->name() == "_virtualenv.py") return false;
    return matches_any({"*.py", "*.pyc"}, file->name()) || is_library_name(file->name());
  });
}

Finding without_metadata() {
  return warning(Rule::record, "no package metadata (dist-info) found",
                 "keep the `*.dist-info` directories when you build the environment")
      .with_note("libraries were checked, but missing files and requirements cannot be detected")
      .of_kind("no-metadata");
}

/// Sorts the findings by distribution. `--package` hides the static findings of the others, but never a failed import.
std::vector<Diagnosis> group(const std::vector<StaticFinding>& findings, const resolve::Installation& installation,
                             const tree::Interpreter& python, const Request& request) {
  std::map<std::string, Findings> by_distribution;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    if (has_metadata(distribution) && matches_packages(request.packages, distribution.name))
      by_distribution.try_emplace(distribution.name);
  }
  for (const auto& [finding, name, root] : findings) {
    if (name.empty() || finding.rule == Rule::python_import || matches_packages(request.packages, name))
      by_distribution[name].push_back(finding);
  }
  std::vector<Diagnosis> diagnoses;
  for (const auto& [name, all] : by_distribution) {
    Findings kept = check::without_ignored(all, request.options.ignore);
    if (name.empty()) {
      if (!kept.empty()) diagnoses.push_back({"python", python.release, std::move(kept), false});
      continue;
    }
    // Files with no dist-info are grouped into placeholder distributions. Report a placeholder only if it has findings.
    const resolve::Distribution& distribution = *installation.distribution(name);
    if (has_metadata(distribution) || !kept.empty())
      diagnoses.push_back({name, distribution.package->metadata.get("Version"), std::move(kept)});
  }
  return diagnoses;
}

}  // namespace

DoctorReport diagnose(const tree::Environment& environment, const Request& request, const gpu::Catalogue& catalogue,
                      const resolve::SystemLibraries& system_libraries, Workers& workers) {
  const resolve::Installation installation(environment.sites);
  require_matches(request.packages, installation);
  const tree::Interpreter& python = environment.python;
  if (!request.imports.empty() && python.launcher.empty() && python.faults.empty()) {
    throw usage_error("`--import` requires an environment that has a Python")
        .with_hint("pass the environment's directory, and put any other directory of packages on PYTHONPATH");
  }

  const System& system = system_libraries.system();
  const LibraryPtr program = open_program(python, system_libraries);
  const resolve::ExternalLibraries external{.catalogue = catalogue,
                                            .platform = platform_of(environment, program),
                                            .excluded = request.options.exclude,
                                            .preloaded = request.options.preloaded};
  check::Options options = request.options;
  options.python = python.abi();
  options.python_prefix = python.base_prefix;
  options.python_minor = python.minor_version();
  options.is_diagnosis = true;
  if (options.driver.empty()) options.driver = system.driver;
  const auto load = [&](const std::vector<LibraryPtr>& roots) {
    return resolve::load_in_python(installation, roots, external, system_libraries, program ? program->name : "");
  };
  const auto is_selected = [&](const std::string& name) { return matches_packages(request.packages, name); };
  // Any distribution can turn up in a traceback.
  const auto is_assessed = [&](const std::string& name) { return !request.imports.empty() || is_selected(name); };
  const check::Assessment assessment =
      check::assess({installation, external, system, options, workers, load, is_assessed});

  const Fixes fixes(installation, catalogue, python, system);
  DoctorReport report;
  std::vector<StaticFinding> findings;
  for (const Finding& finding : check_python(python, program, external, system_libraries, fixes))
    findings.push_back({finding, ""});
  for (const check::Impact& impact : assessment.impacts) {
    if (impact.distribution.empty() || !is_assessed(impact.distribution)) continue;
    findings.push_back(
        {fixes.applied_to(impact), impact.distribution, impact.load == nullptr ? nullptr : impact.load->root});
  }
  if (std::ranges::none_of(installation.distributions(), has_metadata)) {
    report.is_empty = std::ranges::none_of(installation.distributions(), has_code);
    if (!report.is_empty) findings.push_back({without_metadata(), ""});
  }
  if (!request.imports.empty() && !python.launcher.empty()) {
    const InstalledModules modules(installation, system.root);
    ImportOutcome outcome =
        check_imports(request, python, {fixes, modules, findings, {external.platform.arch, "", python.minor_version()}},
                      is_selected, workers);
    findings = std::move(outcome.findings);
    report.imports = outcome.counts;
  }

  report.diagnoses = group(findings, installation, python, request);
  const auto is_skipped = [&](const LibraryPtr& library) {
    return is_selected(library->distribution) &&
           (library->elf_info().program || !resolve::is_for_platform(*library->file, external.platform));
  };
  report.unchecked = static_cast<std::size_t>(std::ranges::count_if(installation.own(), is_skipped));
  return report;
}

}  // namespace wheelfix::doctor
