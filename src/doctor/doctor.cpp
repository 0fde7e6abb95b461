#include "wheelfix/doctor/patient.hpp"
#include "wheelfix/gpu/driver.hpp"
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
  return !abi.empty() && has(file.file_name(), ".cpython-") && !has(file.file_name(), "." + abi + "-");
}

/// Vendors' libraries are judged through whatever loads them, and programs are not Python's concern.
Roots choose_roots(const Patient& patient, const Strings& packages, const policy::Platform& platform,
                   const std::string& abi) {
  std::set<std::string> needed;
  for (const LibraryPtr& file : patient.installation.own())
    needed.insert(file->linkage().needed.begin(), file->linkage().needed.end());
  Roots roots;
  for (const LibraryPtr& file : patient.installation.own()) {
    const std::string name = file->file_name();
    if (!file->facts().dynamic || file->facts().program || !resolve::belongs(*file->file, platform) ||
        !is_chosen(packages, file->distribution) || is_for_another_python(*file, abi) ||
        patient.catalogue.vendor(name) != nullptr)
      continue;
    const bool is_test = has(file->name, "/tests/") || has(file->name, "/test/");
    // Operator libraries such as torchvision's `_C.so` have no init function, but are named and sought as modules are.
    const bool is_module = file->is_extension_module() || (name.starts_with('_') && name.ends_with(".so"));
    if (!is_test && (is_module || patient.installation.evidence().names(file->distribution, name))) {
      roots.used.push_back(file);
    } else if (!needed.contains(name) && !needed.contains(file->linkage().soname.value_or(name))) {
      roots.others.push_back(file);
    }
  }
  return roots;
}

/// The driver's library is named after its version. Empty if the machine has none, or only a stub.
std::string installed_driver(resolve::Host host, const policy::Platform& platform) {
  const resolve::Library asking{resolve::Origin::promised, "", "", resolve::stand_in("", {})};
  const std::string name = "libcuda.so.1";
  const resolve::Answer answer =
      host.find({asking, asking, name, resolve::Need::needed, host.environment_path()}, platform);
  const std::string file = answer.library ? base_name(real_path(answer.library->location)) : "";
  const std::string version = file.starts_with("libcuda.so.") ? file.substr(11) : "";
  // WSL's is `libcuda.so.1.1`, whatever the driver.
  return gpu::is_driver_version(version) && !gpu::is_older_driver(version, "100") ? version : "";
}

}  // namespace

std::vector<Diagnosis> diagnose(const tree::Environment& environment, const Strings& packages,
                                const check::Options& options, const gpu::Catalogue& catalogue,
                                const resolve::Host& host, Workers& workers) {
  const Patient patient(environment.tree, catalogue);
  const resolve::Outside outside{.catalogue = catalogue,
                                 .platform = resolve::platform_of(environment.tree),
                                 .excluded = options.exclude,
                                 .preloaded = options.preloaded};
  const Roots roots = choose_roots(patient, packages, outside.platform, environment.abi);
  FindingsByName found;
  const auto load_and_judge = [&](const std::vector<LibraryPtr>& files, Use use) {
    resolve::Graph graph = resolve::load_in_python(patient.installation, files, outside, host, environment.python);
    weigh(patient, graph, check::judge_loading(patient.installation, graph, options, catalogue, workers), use, found);
    return graph;
  };
  const resolve::Graph graph = load_and_judge(roots.used, Use::by_python);
  load_and_judge(roots.others, Use::unknown);
  check_records(patient, found);
  check_captures(patient, graph, found);
  check::Options for_gpus = options;
  if (for_gpus.driver.empty()) for_gpus.driver = installed_driver(host, outside.platform);
  check_gpus(patient, graph, for_gpus, workers, found);

  std::vector<Diagnosis> diagnoses;
  for (const auto& [name, distribution] : patient.distributions) {
    Findings findings = check::without_ignored(found[name], options.ignore);
    // Loose files, such as a virtual environment's own, are a distribution only in our minds.
    const bool is_listed = !distribution->package.dist_info.empty() || !findings.empty();
    if (is_chosen(packages, name) && is_listed)
      diagnoses.push_back({name, distribution->package.metadata.get("Version"), std::move(findings)});
  }
  for (const std::string& glob : packages) {
    if (std::ranges::none_of(patient.distributions, [&](const auto& it) { return is_chosen({glob}, it.first); }))
      throw misused("`--package {}` matches nothing that is installed", glob);
  }
  return diagnoses;
}

}  // namespace wheelfix::doctor
