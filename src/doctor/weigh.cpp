// A root that cannot load is an error if
//   - it does not fit something else that is installed, or
//   - importing its package is certain to import it, or
//   - no other root of its distribution loads either.
// Otherwise it is an optional part, such as one of several back ends, and gets a note. A library that nothing is known
// to load is never an error, and is a warning in the first case.
#include "wheelfix/doctor/patient.hpp"
#include "wheelfix/resolve/imports.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::Load;

/// glibc refuses an executable stack from 2.41 on, and no other loader does.
bool refuses_executable_stack(const Load& load) {
  return std::ranges::any_of(load.nodes, [](const resolve::Node& it) {
    return it.library->linkage().soname == "libc.so.6" && contains(it.library->facts().versions_defined, "GLIBC_2.41");
  });
}

/// Whether the finding is about this load, which has its file.
bool concerns(const Finding& finding, const Load& load) {
  const auto has_edge = [&](const auto& test) { return std::ranges::any_of(load.edges, test); };
  if (finding.rule == Rule::execstack) return refuses_executable_stack(load);
  if (finding.rule == Rule::cuda_version) return load.root->name == finding.file;
  if (finding.rule == Rule::unresolved)
    return has_edge([&](const resolve::Edge& it) { return it.is_missing() && it.name() == finding.library; });
  return contains(std::array{Rule::symbol, Rule::elf, Rule::static_tls, Rule::companion}, finding.rule);
}

/// These two do not stop a file from loading.
bool stops_load(const Finding& finding) {
  return finding.severity == Severity::error && finding.rule != Rule::cuda_version && finding.rule != Rule::companion;
}

class Scales {
 public:
  Scales(const Patient& patient, const resolve::Graph& graph, const Findings& findings) : patient_(patient) {
    for (const Load& load : graph.loads()) {
      for (const resolve::Node& node : load.nodes) loads_by_file_[node.library->name].push_back(&load);
    }
    std::set<const Load*> failing;
    for (const Finding& finding : findings) {
      if (!stops_load(finding)) continue;
      for (const Load* load : loads_of(finding)) failing.insert(load);
    }
    for (const Load& load : graph.loads()) {
      if (!failing.contains(&load)) partly_working_.insert(load.root->distribution);
    }
  }

  [[nodiscard]] std::vector<const Load*> loads_of(const Finding& finding) const {
    const auto found = loads_by_file_.find(finding.file);
    std::vector<const Load*> loads = found == loads_by_file_.end() ? std::vector<const Load*>{} : found->second;
    std::erase_if(loads, [&](const Load* it) { return !concerns(finding, *it); });
    return loads;
  }

  bool is_essential(const resolve::Library& root) {
    if (!partly_working_.contains(root.distribution)) return true;
    const tree::Distribution& distribution = *patient_.distributions.at(root.distribution);
    const auto [imports, fresh] = certain_imports_.try_emplace(root.distribution);
    if (fresh) imports->second = resolve::find_certain_imports(patient_.tree(), distribution);
    return imports->second.contains(resolve::module_path(root.name, distribution));
  }

 private:
  const Patient& patient_;
  std::map<std::string, std::vector<const Load*>> loads_by_file_;
  std::set<std::string> partly_working_;
  std::map<std::string, std::set<std::string>> certain_imports_;
};

Severity severity_of(const Finding& finding, const Remedy& remedy, bool is_essential, Use use) {
  if (stops_load(finding) && use == Use::by_python)
    return remedy.is_mismatch || is_essential ? Severity::error : Severity::note;
  if (stops_load(finding)) return remedy.is_mismatch ? Severity::warning : Severity::note;
  return finding.severity == Severity::error && use == Use::by_python ? Severity::warning : Severity::note;
}

/// A file that is too damaged to be read is in no load.
void weigh_damage(const Patient& patient, Finding finding, FindingsByName& into) {
  const resolve::LibraryPtr file = patient.installation.at(patient.tree().location_of(finding.file));
  if (!file || file->is_sound() || has(finding.file, "/test")) return;
  if (file->file_name().starts_with("lib")) finding.severity = Severity::warning;
  finding.hint = fmt::format("`{}`", patient.reinstall(file->distribution));
  into[file->distribution].push_back(finding);
}

}  // namespace

void weigh(const Patient& patient, const resolve::Graph& graph, const Findings& findings, Use use,
           FindingsByName& into) {
  Scales scales(patient, graph, findings);
  for (const Finding& finding : findings) {
    if (finding.rule == Rule::elf && use == Use::by_python) weigh_damage(patient, finding, into);
    // Each distribution whose roots it stops hears of it once, by way of an essential root if there is one.
    std::map<std::string, const Load*> affected;
    for (const Load* load : scales.loads_of(finding)) {
      const Load*& chosen = affected[load->root->distribution];
      if (chosen == nullptr || (stops_load(finding) && scales.is_essential(*load->root))) chosen = load;
    }
    for (const auto& [distribution, load] : affected) {
      const auto is_same = [&](const Finding& it) {
        return it.rule == finding.rule && it.file == finding.file && it.library == finding.library;
      };
      if (use == Use::unknown && std::ranges::any_of(into[distribution], is_same)) continue;
      const Remedy remedy = find_remedy(patient, finding, *load);
      Finding& weighed = into[distribution].emplace_back(finding);
      weighed.severity = severity_of(finding, remedy, stops_load(finding) && scales.is_essential(*load->root), use);
      if (!remedy.cause.empty()) weighed.message += "; " + remedy.cause;
      weighed.hint = remedy.command;
    }
  }
}

}  // namespace wheelfix::doctor
