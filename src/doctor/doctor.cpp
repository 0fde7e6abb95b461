#include "wheelfix/doctor/doctor.hpp"

#include "wheelfix/doctor/weigh.hpp"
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

bool is_for_another_python(const resolve::Library& file, const std::string& abi) {
  const std::optional<python::ExtensionName> name = python::ExtensionName::parse(file.name);
  return !abi.empty() && name && name->is_for_one_release() && name->abi != abi && name->abi != abi + "m";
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
        !is_chosen(packages, file->distribution) || is_for_another_python(*file, abi) ||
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

policy::Platform platform_of(const tree::Environment& environment) {
  const auto native = std::ranges::find_if(environment.sites, &tree::Tree::has_elf);
  return resolve::platform_of(native == environment.sites.end() ? environment.sites.front() : *native);
}

}  // namespace

std::vector<Diagnosis> diagnose(const tree::Environment& environment, const Strings& packages,
                                const check::Options& options, const gpu::Catalogue& catalogue,
                                const resolve::Host& host, Workers& workers) {
  const resolve::Installation installation(environment.sites);
  std::map<std::string, const resolve::Distribution*> chosen;
  for (const resolve::Distribution& it : installation.distributions()) {
    if (it.package != nullptr && is_chosen(packages, it.name)) chosen.emplace(it.name, &it);
  }
  for (const std::string& glob : packages) {
    if (std::ranges::none_of(chosen, [&](const auto& it) { return is_chosen({glob}, it.first); }))
      throw misused("`--package {}` matches nothing that is installed", glob);
  }

  const resolve::Outside outside{.catalogue = catalogue,
                                 .platform = platform_of(environment),
                                 .excluded = options.exclude,
                                 .preloaded = options.preloaded};
  check::Options gate = options;
  gate.python = environment.abi;
  if (gate.driver.empty()) gate.driver = host.machine().driver;
  const Roots roots = choose_roots(installation, catalogue, packages, outside.platform, environment.abi);
  const resolve::Graph used = resolve::load_in_python(installation, roots.used, outside, host, environment.python);
  const resolve::Graph others = resolve::load_in_python(installation, roots.others, outside, host, environment.python);
  const check::Scene scene{installation, used, host.machine(), gate, catalogue, workers};

  const Remedies remedies(installation, catalogue);
  Weigher weigher(remedies);
  weigher.add_loading(used, check::judge_loading(scene), Loaded::by_python);
  weigher.add_loading(others, check::judge_loading({installation, others, host.machine(), gate, catalogue, workers}),
                      Loaded::perhaps);
  const std::vector<Findings> by_distribution = check::judge_distributions(scene);
  for (std::size_t i = 0; i < by_distribution.size(); ++i)
    weigher.add_distribution(installation.distributions()[i], by_distribution[i]);

  std::vector<Diagnosis> diagnoses;
  for (const auto& [name, distribution] : chosen) {
    Findings findings = check::without_ignored(weigher.weighed[name], options.ignore);
    // Loose files, such as a virtual environment's own, are a distribution only in our minds.
    if (!distribution->package->dist_info.empty() || !findings.empty())
      diagnoses.push_back({name, distribution->package->metadata.get("Version"), std::move(findings)});
  }
  return diagnoses;
}

}  // namespace wheelfix::doctor
