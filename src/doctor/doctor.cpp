#include "wheelfix/doctor/doctor.hpp"

#include "doctor/fixes.hpp"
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

Findings check_interpreter_libraries(const LibraryPtr& python, const resolve::Graph& graph,
                                     const Installer& installer) {
  Findings findings;
  graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    if (edge.has_target() || edge.need() != resolve::Need::needed) return;
    findings.push_back({Rule::interpreter,
                        Severity::error,
                        python->name,
                        fmt::format("Python cannot start: required library `{}` not found", edge.name()),
                        installer.install_on_system(edge.name()),
                        {edge.name()}});
  });
  return findings;
}

}  // namespace

DoctorReport diagnose(const tree::Environment& environment, const Strings& packages, const check::Options& options,
                      const gpu::Catalogue& catalogue, const resolve::SystemLibraries& system_libraries,
                      Workers& workers) {
  const resolve::Installation installation(environment.sites);
  std::map<std::string, const resolve::Distribution*> selected;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    if (distribution.package != nullptr && matches_packages(packages, distribution.name))
      selected.emplace(distribution.name, &distribution);
  }
  for (const std::string& glob : packages) {
    if (std::ranges::none_of(selected, [&](const auto& entry) { return matches_packages({glob}, entry.first); })) {
      throw usage_error("`--package {}` does not match any installed package", glob)
          .with_hint("pass a name that `pip list` shows, or a glob that matches one");
    }
  }

  const tree::Interpreter& python = environment.python;
  const Sysroot& root = system_libraries.system().root;
  LibraryPtr program = python.launcher.empty()
                           ? nullptr
                           : resolve::SystemLibraries(system_libraries).open(root.real_path(python.launcher));
  if (program && !program->is_valid_elf()) program = nullptr;
  const std::string program_path = program ? program->name : "";
  const resolve::ExternalLibraries external{.catalogue = catalogue,
                                            .platform = platform_of(environment, program),
                                            .excluded = options.exclude,
                                            .preloaded = options.preloaded};
  check::Options check_options = options;
  check_options.python = python.abi();
  check_options.python_prefix = python.base_prefix;
  if (check_options.driver.empty()) check_options.driver = system_libraries.system().driver;
  const auto load = [&](const std::vector<LibraryPtr>& roots) {
    return resolve::load_in_python(installation, roots, external, system_libraries, program_path);
  };
  const auto is_selected = [&](const std::string& name) { return matches_packages(packages, name); };
  const check::Assessment assessment =
      check::assess({installation, external, system_libraries.system(), check_options, workers, load, is_selected});
  const Fixes fixes(installation, catalogue, python, system_libraries.system());
  std::map<std::string, Findings> by_distribution;
  for (const check::Impact& impact : assessment.impacts) {
    if (is_selected(impact.distribution)) by_distribution[impact.distribution].push_back(fixes.applied_to(impact));
  }

  Findings python_findings = python.faults;
  for (Finding& finding : python_findings) {
    const std::string version = !finding.kind.empty() ? python.release : finding.subjects[0];
    const std::string command = fixes.installer.restore_python(version);
    if (!command.empty()) finding.hints = fmt::format("{} (requires Python {} to be installed)", command, version);
  }
  if (program)
    extend(python_findings,
           check_interpreter_libraries(
               program, resolve::load_program(program, installation, external, system_libraries), fixes.installer));
  python_findings = check::without_ignored(python_findings, options.ignore);
  std::vector<Diagnosis> diagnoses;
  if (!python_findings.empty()) diagnoses.push_back({"python", python.release, python_findings});
  for (const auto& [name, distribution] : selected) {
    Findings findings = check::without_ignored(by_distribution[name], options.ignore);
    // Files with no dist-info are grouped into placeholder distributions. Report a placeholder only if it has findings.
    if (!distribution->package->dist_info.empty() || !findings.empty())
      diagnoses.push_back({name, distribution->package->metadata.get("Version"), std::move(findings)});
  }
  const auto is_skipped = [&](const LibraryPtr& library) {
    return selected.contains(library->distribution) &&
           (library->elf_info().program || !resolve::is_for_platform(*library->file, external.platform));
  };
  return {std::move(diagnoses), static_cast<std::size_t>(std::ranges::count_if(installation.own(), is_skipped))};
}

}  // namespace wheelfix::doctor
