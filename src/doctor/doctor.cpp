#include "wheelfix/doctor/doctor.hpp"

#include "doctor/weigh.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::LibraryPtr;

struct Roots {
  std::vector<LibraryPtr> used;    ///< modules, and libraries that their distribution's Python code names
  std::vector<LibraryPtr> others;  ///< libraries that nothing needs, and so perhaps plugins
};

bool is_chosen(const Strings& packages, const std::string& name) {
  return packages.empty() || std::ranges::any_of(packages, [&](const std::string& glob) {
           return matches(replace_all(replace_all(lower(glob), "_", "-"), ".", "-"), name);
         });
}

/// Python takes another file for its module, or none.
bool is_never_imported(const resolve::Library& file, const resolve::Installation& installation,
                       const std::string& abi) {
  const std::optional<python::ExtensionName> name = python::ExtensionName::parse(file.name);
  if (!name || !file.is_extension_module()) return false;
  if (!abi.empty() && name->is_for_one_release() && name->abi != abi && name->abi != abi + "m") return true;
  for (const resolve::Distribution* owner : installation.distributions_named(file.distribution)) {
    if (owner->tree.find(file.name) != file.file) continue;
    const std::string module = python::module_name_of(owner->path_of(file.name));
    const std::optional<resolve::InstalledFile> taken = installation.modules().taken_for(module, abi);
    return !module.empty() && (!taken || taken->file != file.file);
  }
  return false;
}

/// Vendors' libraries are judged through whatever loads them, and programs are not Python's concern.
Roots choose_roots(const resolve::Installation& installation, const gpu::Catalogue& catalogue, const Strings& packages,
                   const policy::Platform& platform, const std::string& abi) {
  std::set<std::string> needed;
  for (const LibraryPtr& file : installation.own())
    needed.insert(file->linkage().needed.begin(), file->linkage().needed.end());
  Roots roots;
  for (const LibraryPtr& file : installation.own()) {
    const std::string name = file->file_name();
    if (!file->facts().dynamic || file->facts().program || !resolve::belongs(*file->file, platform) ||
        !is_chosen(packages, file->distribution) || is_never_imported(*file, installation, abi) ||
        catalogue.vendor(name) != nullptr)
      continue;
    const bool is_test = python::is_test(file->name);
    // Operator libraries such as torchvision's `_C.so` have no init function, but are named and sought as modules are.
    const bool is_module = file->is_extension_module() || (name.starts_with('_') && name.ends_with(".so"));
    if (!is_test && (is_module || installation.evidence(catalogue).names(file->distribution, name))) {
      roots.used.push_back(file);
    } else if (!needed.contains(name) && !needed.contains(file->linkage().soname.value_or(name))) {
      roots.others.push_back(file);
    }
  }
  return roots;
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

Examination diagnose(const tree::Environment& environment, const Strings& packages, const check::Options& options,
                     const gpu::Catalogue& catalogue, const resolve::Host& host, Workers& workers) {
  const resolve::Installation installation(environment.sites);
  std::map<std::string, const resolve::Distribution*> chosen;
  for (const resolve::Distribution& it : installation.distributions()) {
    if (it.package != nullptr && is_chosen(packages, it.name)) chosen.emplace(it.name, &it);
  }
  for (const std::string& glob : packages) {
    if (std::ranges::none_of(chosen, [&](const auto& it) { return is_chosen({glob}, it.first); }))
      throw misused("`--package {}` matches nothing that is installed", glob);
  }

  const tree::Interpreter& python = environment.python;
  const Root& root = host.machine().root;
  LibraryPtr program = python.launcher.empty() ? nullptr : resolve::Host(host).open(root.real_path(python.launcher));
  if (program && !program->is_sound()) program = nullptr;
  const std::string program_path = program ? program->name : "";
  const resolve::Outside outside{.catalogue = catalogue,
                                 .platform = platform_of(environment, program),
                                 .excluded = options.exclude,
                                 .preloaded = options.preloaded};
  check::Options gate = options;
  gate.python = python.abi();
  gate.python_prefix = python.base_prefix;
  if (gate.driver.empty()) gate.driver = host.machine().driver;
  const Roots roots = choose_roots(installation, catalogue, packages, outside.platform, gate.python);
  const resolve::Graph used = resolve::load_in_python(installation, roots.used, outside, host, program_path);
  const resolve::Graph others = resolve::load_in_python(installation, roots.others, outside, host, program_path);
  const check::Scene scene{installation, used, host.machine(), gate, catalogue, workers};

  const Remedies remedies(installation, catalogue, python, host.machine());
  Weigher weigher(remedies, !options.gpus.empty());
  const Findings of_used = check::judge_loading(scene);
  const Findings of_others = check::judge_loading({installation, others, host.machine(), gate, catalogue, workers});
  weigher.note_what_works(used, of_used, Loaded::by_python);
  weigher.note_what_works(others, of_others, Loaded::perhaps);
  weigher.add_loading(used, of_used, Loaded::by_python);
  weigher.add_loading(others, of_others, Loaded::perhaps);
  const std::vector<Findings> by_distribution = check::judge_distributions(scene);
  for (std::size_t i = 0; i < by_distribution.size(); ++i)
    weigher.add_distribution(installation.distributions()[i], by_distribution[i]);

  Findings of_python = python.faults;
  for (Finding& it : of_python) {
    const std::string command =
        remedies.installer.restore_python(it.subjects.empty() ? python.release : it.subjects[0]);
    if (!command.empty()) it.hint = command + ", once that Python is installed";
  }
  if (program)
    extend(of_python,
           faults_of_program(program, resolve::load_program(program, installation, outside, host), remedies.installer));
  of_python = check::without_ignored(of_python, options.ignore);
  std::vector<Diagnosis> diagnoses;
  if (!of_python.empty()) diagnoses.push_back({"python", python.release, of_python});
  for (const auto& [name, distribution] : chosen) {
    Findings findings = check::without_ignored(weigher.weighed[name], options.ignore);
    // Loose files, such as a virtual environment's own, are a distribution only in our minds.
    if (!distribution->package->dist_info.empty() || !findings.empty())
      diagnoses.push_back({name, distribution->package->metadata.get("Version"), std::move(findings)});
  }
  const auto is_unjudged = [&](const LibraryPtr& it) {
    return chosen.contains(it->distribution) && (it->facts().program || !resolve::belongs(*it->file, outside.platform));
  };
  return {std::move(diagnoses), static_cast<std::size_t>(std::ranges::count_if(installation.own(), is_unjudged))};
}

}  // namespace wheelfix::doctor
