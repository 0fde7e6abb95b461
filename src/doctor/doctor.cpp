#include "wheelfix/doctor/doctor.hpp"

#include "doctor/fixes.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::LibraryPtr;

bool is_chosen(const Strings& packages, const std::string& name) {
  return packages.empty() || std::ranges::any_of(packages, [&](const std::string& glob) {
           return matches(replace_all(replace_all(lower(glob), "_", "-"), ".", "-"), name);
         });
}

policy::Platform platform_of(const tree::Environment& environment, const LibraryPtr& python) {
  if (python) return resolve::platform_of(*python->file);
  const auto native = std::ranges::find_if(environment.sites, &tree::Tree::has_elf);
  return resolve::platform_of(native == environment.sites.end() ? environment.sites.front() : *native);
}

Findings faults_of_program(const LibraryPtr& python, const resolve::Graph& graph, const Installer& installer) {
  Findings faults;
  graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    if (edge.has_target() || edge.need() != resolve::Need::needed) return;
    faults.push_back({Rule::interpreter,
                      Severity::error,
                      python->name,
                      fmt::format("it cannot start without `{}`", edge.name()),
                      installer.install_on_system(edge.name()),
                      {edge.name()}});
  });
  return faults;
}

}  // namespace

DoctorReport diagnose(const tree::Environment& environment, const Strings& packages, const check::Options& options,
                      const gpu::Catalogue& catalogue, const resolve::SystemLibraries& host, Workers& workers) {
  const resolve::Installation installation(environment.sites);
  std::map<std::string, const resolve::Distribution*> chosen;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    if (distribution.package != nullptr && is_chosen(packages, distribution.name))
      chosen.emplace(distribution.name, &distribution);
  }
  for (const std::string& glob : packages) {
    if (std::ranges::none_of(chosen, [&](const auto& it) { return is_chosen({glob}, it.first); }))
      throw usage_error("`--package {}` matches nothing that is installed", glob);
  }

  const tree::Interpreter& python = environment.python;
  const Sysroot& root = host.machine().root;
  LibraryPtr program =
      python.launcher.empty() ? nullptr : resolve::SystemLibraries(host).open(root.real_path(python.launcher));
  if (program && !program->is_valid_elf()) program = nullptr;
  const std::string program_path = program ? program->name : "";
  const resolve::ExternalLibraries outside{.catalogue = catalogue,
                                           .platform = platform_of(environment, program),
                                           .excluded = options.exclude,
                                           .preloaded = options.preloaded};
  check::Options gate = options;
  gate.python = python.abi();
  gate.python_prefix = python.base_prefix;
  if (gate.driver.empty()) gate.driver = host.machine().driver;
  const auto load = [&](const std::vector<LibraryPtr>& roots) {
    return resolve::load_in_python(installation, roots, outside, host, program_path);
  };
  const auto is_selected = [&](const std::string& name) { return is_chosen(packages, name); };
  const check::Assessment assessment =
      check::assess({installation, outside, host.machine(), gate, workers, load, is_selected});
  const Remedies remedies(installation, catalogue, python, host.machine());
  std::map<std::string, Findings> by_distribution;
  for (const check::Impact& impact : assessment.impacts) {
    if (is_selected(impact.distribution)) by_distribution[impact.distribution].push_back(remedies.applied_to(impact));
  }

  Findings of_python = python.faults;
  for (Finding& finding : of_python) {
    const std::string command =
        remedies.installer.restore_python(!finding.kind.empty() ? python.release : finding.subjects[0]);
    if (!command.empty()) finding.hints = command + ", once that Python is installed";
  }
  if (program)
    extend(of_python,
           faults_of_program(program, resolve::load_program(program, installation, outside, host), remedies.installer));
  of_python = check::without_ignored(of_python, options.ignore);
  std::vector<Diagnosis> diagnoses;
  if (!of_python.empty()) diagnoses.push_back({"python", python.release, of_python});
  for (const auto& [name, distribution] : chosen) {
    Findings findings = check::without_ignored(by_distribution[name], options.ignore);
    // Loose files, such as a virtual environment's own, are a distribution only in our minds.
    if (!distribution->package->dist_info.empty() || !findings.empty())
      diagnoses.push_back({name, distribution->package->metadata.get("Version"), std::move(findings)});
  }
  const auto is_unjudged = [&](const LibraryPtr& library) {
    return chosen.contains(library->distribution) &&
           (library->elf_info().program || !resolve::belongs(*library->file, outside.platform));
  };
  return {std::move(diagnoses), static_cast<std::size_t>(std::ranges::count_if(installation.own(), is_unjudged))};
}

}  // namespace wheelfix::doctor
