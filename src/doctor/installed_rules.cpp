// What can be wrong only once wheels are installed together, on some machine.
#include "wheelfix/doctor/patient.hpp"
#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::Load;
using Files = std::vector<tree::FilePtr>;

/// A library that is gone shows in the loads that need it. A module needs nothing to show it.
bool is_named_as_module(const std::string& file) {
  const std::string name = base_name(file);
  return name.ends_with(".so") && !name.starts_with("lib") && !has(file, "/test");
}

void check_gone(const Patient& patient, FindingsByName& into) {
  std::map<std::pair<std::string, Severity>, Strings> groups;
  for (const auto& [file, owners] : patient.gone) {
    // Images are made slim by deleting headers, tests and the like, which harms nothing.
    Severity severity = has(base_name(file), ".so") || file.ends_with(".py") ? Severity::warning : Severity::note;
    if (has(file, "/test") || file.ends_with("nvidia/__init__.py")) severity = Severity::note;
    if (is_named_as_module(file)) severity = Severity::error;
    for (const std::string& owner : owners) groups[{owner, severity}].push_back(file);
  }
  for (const auto& [key, files] : groups) {
    const auto& [owner, severity] = key;
    const std::string others =
        files.size() == 1 ? "" : fmt::format(", like {}", counted(files.size() - 1, "other file"));
    into[owner].push_back({Rule::record, severity, files[0], "RECORD lists it, and it is gone" + others,
                           fmt::format("`{}`", patient.reinstall(owner))});
  }
}

void check_shared(const Patient& patient, FindingsByName& into) {
  std::set<Strings> told;
  for (const auto& [file, owners] : patient.shared) {
    if (!told.insert(owners).second) continue;
    Strings described;
    Strings quoted;
    for (const std::string& owner : owners) {
      described.push_back(patient.describe(owner));
      quoted.push_back(shell_word(owner));
    }
    for (const std::string& owner : owners) {
      into[owner].push_back(
          {Rule::requirement, Severity::warning, file,
           fmt::format("{} each installed it, and the last one won", join(described, " and ")),
           fmt::format("`pip uninstall {}`, and install only the one that is required", join(quoted, " ")), owners,
           file});
    }
  }
}

/// The files of a load that the root's own distribution has.
Files own_files_of(const Load& load) {
  Files files;
  for (const resolve::Node& node : load.nodes) {
    if (node.library->is_own() && node.library->distribution == load.root->distribution)
      files.push_back(node.library->file);
  }
  return files;
}

/// Each file once, however many of the loads have it.
Files own_files_of(const std::vector<const Load*>& loads) {
  Files files;
  std::set<tree::FilePtr> seen;
  for (const Load* load : loads) {
    for (const tree::FilePtr& file : own_files_of(*load)) {
      if (seen.insert(file).second) files.push_back(file);
    }
  }
  return files;
}

/// Of a distribution's variants for several CUDA versions, the one that asks least counts.
void check_driver(const Patient& patient, const std::vector<const Load*>& loads, const check::Options& options,
                  Workers& workers, Findings& into) {
  // nvcc links the runtime statically by default, and then only the device code tells which CUDA it is.
  const Files files = own_files_of(loads);
  const std::map<std::string, gpu::DriverNeed> by_file = resolve::driver_needs(
      files, resolve::read_device_files(files, workers, gpu::Search::usual_sections), options.gpus, patient.catalogue);
  std::optional<gpu::DriverNeed> least;
  for (const Load* load : loads) {
    std::map<std::string, gpu::DriverNeed> in_load;
    for (const tree::FilePtr& file : own_files_of(*load)) {
      if (const auto found = by_file.find(file->name()); found != by_file.end()) in_load.insert(*found);
    }
    const gpu::DriverNeed need = resolve::oldest_driver(in_load);
    if (!need.version.empty() && (!least || gpu::is_older_driver(need.version, least->version))) least = need;
  }
  const std::string& driver = options.driver;
  if (!least || !gpu::is_older_driver(driver, least->version)) return;
  into.push_back({Rule::driver_version, Severity::error, "",
                  fmt::format("it needs driver `{}` or later, and this is {} ({})", least->version, driver, least->why),
                  fmt::format("upgrade the NVIDIA driver, or install a build of {} for an older CUDA",
                              loads[0]->root->distribution)});
}

void check_archs(const Patient& patient, const std::vector<const Load*>& loads, const check::Options& options,
                 Workers& workers, Findings& into) {
  const tree::Tree own(tree::Kind::directory, patient.tree().path(), own_files_of(loads), {});
  for (Finding finding : check::judge_architectures(own, options, patient.catalogue, workers)) {
    // Containers for other GPUs only are usual, and nothing that an installer can change.
    if (finding.severity == Severity::warning) finding.severity = Severity::note;
    finding.hint = fmt::format("install a build of {} that has code for this GPU", loads[0]->root->distribution);
    into.push_back(finding);
  }
}

}  // namespace

void check_records(const Patient& patient, FindingsByName& into) {
  check_gone(patient, into);
  check_shared(patient, into);
}

void check_captures(const Patient& patient, const resolve::Graph& graph, FindingsByName& into) {
  std::set<std::pair<std::string, std::string>> told;
  graph.for_each_dependency([&](const Load& load, const resolve::Edge& edge) {
    const std::string& distribution = load.root->distribution;
    if (!is_captured(patient, edge) || !told.emplace(distribution, edge.name()).second) return;
    const resolve::Library& library = load.library(edge.to);
    const auto is_failure = [&](const Finding& it) { return it.library == library.name; };
    if (std::ranges::any_of(into[distribution], is_failure)) return;
    const std::string& owner = patient.installation.own_named(edge.name())[0]->distribution;
    into[distribution].push_back(
        {Rule::host,
         Severity::warning,
         edge.dependency->by->name,
         fmt::format("LD_LIBRARY_PATH leads it to `{}`, before the one of {}", library.name, patient.describe(owner)),
         fmt::format("`unset LD_LIBRARY_PATH`, or take {} out of it", shell_word(library.directory())),
         {edge.name()},
         library.directory(),
         edge.name()});
  });
}

void check_gpus(const Patient& patient, const resolve::Graph& graph, const check::Options& options, Workers& workers,
                FindingsByName& into) {
  std::map<std::string, std::vector<const Load*>> by_distribution;
  for (const Load& load : graph.loads()) {
    const auto is_lacking = [](const resolve::Edge& it) {
      return it.is_missing() && it.need() == resolve::Need::needed;
    };
    if (std::ranges::none_of(load.edges, is_lacking)) by_distribution[load.root->distribution].push_back(&load);
  }
  for (const auto& [distribution, loads] : by_distribution) {
    if (!options.driver.empty()) check_driver(patient, loads, options, workers, into[distribution]);
    if (!options.gpus.empty()) check_archs(patient, loads, options, workers, into[distribution]);
  }
}

}  // namespace wheelfix::doctor
