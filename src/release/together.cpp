// Wheels that are judged together are mostly other people's, and are there to be installed. So what only concerns their
// publishing is left out, and a file that cannot load fails the set only if
//   - importing its package, or most of the package's modules, is certain to load it, or
//   - no other file of its wheel loads either, or
//   - it is a module or Python code names it, and it was built against another release of a wheel in the set.
// Any other is an optional part, such as one of several back ends, and gets a note. So does a file that is named for
// another release of what it needs.
#include "wheelfix/release/together.hpp"

#include "release/targets.hpp"
#include "wheelfix/check/affected_loads.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/wheel/requirement.hpp"

namespace wheelfix::release {
namespace {

using resolve::Distribution;
using resolve::Library;
using resolve::Load;

/// Gives each finding to the wheels that it stops, with the weight that it has for whoever installs them.
class Weigher {
 public:
  Weigher(const check::Scene& scene, const Findings& of_loading)
      : scene_(scene), modules_(scene.installation.modules()), affected_(scene.graph) {
    std::set<const Load*> failing;
    for (const Finding& finding : of_loading) {
      if (check::stops_load(finding)) std::ranges::copy(affected_.of(finding), std::inserter(failing, failing.end()));
    }
    for (const Load& load : scene.graph.loads()) {
      if (!failing.contains(&load) && !load.root->facts().program) partly_working_.insert(load.root->distribution);
    }
    for (const Finding& finding : of_loading) add_of_loading(finding);
  }

  void add_of_distribution(const Distribution& distribution, Findings findings) {
    for (Finding& it : findings) {
      // These are about other releases than the given ones, on which the load rules have the last word.
      if (it.rule == Rule::abi3 || it.rule == Rule::torch_abi) continue;
      const bool is_of_module = it.rule == Rule::module || it.rule == Rule::numpy_abi;
      if (is_of_module && !is_loaded_on_import(distribution.name, it.file))
        it.severity = std::min(it.severity, it.rule == Rule::module ? Severity::note : Severity::warning);
      if (it.rule == Rule::gpu_arch && it.severity == Severity::warning) it.severity = Severity::note;
      weighed[distribution.name].push_back(it);
    }
  }

  /// For a finding about a member, whose name tells its wheel.
  void add_of_member(const Finding& finding) {
    const std::vector<tree::Tree>& trees = scene_.installation.trees();
    // Of two wheels with one file, the later is told.
    const auto owner = std::ranges::find_if(trees.rbegin(), trees.rend(),
                                            [&](const tree::Tree& it) { return it.find(finding.file) != nullptr; });
    weighed[(owner == trees.rend() ? trees.front() : *owner).package().name()].push_back(finding);
  }

  std::map<std::string, Findings> weighed;  ///< by distribution

 private:
  /// A module, or a library that its wheel's Python code names. Operator libraries such as torchvision's `_C.so` have
  /// no init function, but are named and sought as modules are.
  [[nodiscard]] bool is_used(const Library& root) const {
    if (python::is_test(root.name)) return false;
    const std::string name = root.file_name();
    return root.is_extension_module() || (name.starts_with('_') && name.ends_with(".so")) ||
           scene_.installation.evidence(scene_.catalogue).names(root.distribution, name);
  }

  const resolve::OnImport& on_import(const Distribution& distribution) {
    const auto [entry, fresh] = on_import_.try_emplace(distribution.name);
    if (fresh) entry->second = modules_.on_import(distribution);
    return entry->second;
  }

  bool is_loaded_on_import(const std::string& name, const std::string& file) {
    const Distribution& distribution = *scene_.installation.distribution(name);
    const std::string module = python::module_name_of(distribution.path_of(file));
    if (on_import(distribution).libraries.contains(base_name(file))) return true;
    return !module.empty() &&
           (on_import(distribution).modules.contains(module) || modules_.is_needed_by_most(module, distribution));
  }

  /// Whether the symbols that are lacking should have come from another wheel of the set.
  static bool is_mismatch(const Finding& finding, const Load& load) {
    return finding.rule == Rule::symbol && std::ranges::any_of(load.nodes, [&](const resolve::Node& it) {
             const std::string& owner = it.library->distribution;
             const bool is_meant = finding.library.empty() || it.library->name == finding.library;
             return is_meant && !owner.empty() && owner != load.root->distribution;
           });
  }

  /// As `addon_torch24.so` is beside torch 2.14. Its package chooses among such files, and will not take this one.
  [[nodiscard]] bool is_named_for_another_release(const Load& load) const {
    const std::string name = join(words(lower(load.root->name), "._-"), "");
    return std::ranges::any_of(load.nodes, [&](const resolve::Node& node) {
      const std::string& other = node.library->distribution;
      const wheel::Package* package = scene_.installation.package(other);
      if (package == nullptr || other == load.root->distribution || !matches("*" + other + "[0-9][0-9]*", name))
        return false;
      const wheel::Version given = wheel::Version::parse(package->metadata.get("Version")).value_or(wheel::Version{});
      return !has(name, fmt::format("{}{}{}", other, given.number(0), given.number(1)));
    });
  }

  /// Whether the package that an `import-order` finding is about brings its rival in by itself.
  bool imports_rival(const Finding& finding, const Library& root) {
    const Distribution* rival = scene_.installation.distribution(finding.subjects.back());
    if (rival == nullptr || !is_loaded_on_import(root.distribution, root.name)) return false;
    const Distribution& own = scene_.installation.distribution_of(root);
    for (const std::string& package : modules_.outermost_of(own)) {
      for (const resolve::InstalledFile& file : modules_.find(package)) {
        if (resolve::is_python_source(*file.file) && imports_first(file, *rival)) return true;
      }
    }
    return false;
  }

  /// Whether a package imports the other distribution before any part of itself.
  [[nodiscard]] bool imports_first(const resolve::InstalledFile& package, const Distribution& other) const {
    const std::string text = text_of(package.file->content());
    for (const python::Import& import : python::scan_source(text).imports) {
      if (!import.is_certain) continue;
      const std::string module = python::absolute_name(import.module, package.path());
      for (const resolve::InstalledFile& it : modules_.find(module.substr(0, module.find('.')))) {
        if (it.distribution == package.distribution) return false;
        if (it.distribution == &other) return true;
      }
    }
    return false;
  }

  Severity weight_of(const Finding& finding, const Load& load) {
    const Library& root = *load.root;
    if (finding.rule == Rule::import_order) {
      if (imports_rival(finding, root)) return Severity::error;
      return is_used(root) || is_loaded_on_import(root.distribution, root.name) ? Severity::warning : Severity::note;
    }
    // Vendors' libraries are judged through whatever loads them, and programs are not Python's concern.
    if (finding.severity != Severity::error || root.facts().program || python::is_test(root.name) ||
        scene_.catalogue.vendor(root.name) != nullptr)
      return Severity::note;
    const bool is_essential =
        !partly_working_.contains(root.distribution) || is_loaded_on_import(root.distribution, root.name);
    if (!check::stops_load(finding)) return is_essential || is_used(root) ? Severity::warning : Severity::note;
    if (is_named_for_another_release(load) && !is_loaded_on_import(root.distribution, root.name))
      return is_essential ? Severity::warning : Severity::note;
    if (is_essential || (is_mismatch(finding, load) && is_used(root))) return Severity::error;
    return is_mismatch(finding, load) ? Severity::warning : Severity::note;
  }

  void add_of_loading(const Finding& finding) {
    const std::vector<const Load*> loads = affected_.of(finding);
    if (loads.empty()) {  // it is too damaged to be read, or nothing loads it
      Finding told = finding;
      if (!python::is_named_as_extension(finding.file) || python::is_test(finding.file)) told.severity = Severity::note;
      return add_of_member(told);
    }
    std::map<std::string, Severity> worst;
    for (const Load* load : loads) {
      Severity& severity = worst.try_emplace(load->root->distribution, Severity::note).first->second;
      if (severity != Severity::error) severity = std::max(severity, weight_of(finding, *load));
    }
    for (const auto& [distribution, severity] : worst) {
      const bool is_its_own = scene_.installation.distribution(distribution)->tree.find(finding.file) != nullptr &&
                              scene_.catalogue.vendor(finding.file) == nullptr;
      if (severity == Severity::note && !is_its_own) continue;
      Finding& told = weighed[distribution].emplace_back(finding);
      told.severity = severity;
      if (finding.rule == Rule::unresolved && finding.severity == Severity::error)
        told.hint = "add the wheel that has the library; if the machine has it, declare that with `--exclude`";
    }
  }

  const check::Scene& scene_;
  const resolve::Modules& modules_;
  check::AffectedLoads affected_;
  std::set<std::string> partly_working_;
  std::map<std::string, resolve::OnImport> on_import_;
};

std::vector<tree::Tree> neighbours_for(const std::vector<tree::Tree>& trees, const NeighboursOf& neighbours_of) {
  std::set<std::string> names;
  for (const tree::Tree& tree : trees) names.insert(tree.package().name());
  // A native wheel's tags say most about what can be installed beside it.
  const auto native = std::ranges::find_if(trees, &tree::Tree::has_elf);
  std::vector<tree::Tree> neighbours = neighbours_of(native == trees.end() ? trees.front() : *native);
  std::erase_if(neighbours, [&](const tree::Tree& it) { return names.contains(it.package().name()); });
  return neighbours;
}

void judge_selection(const Selection& selection, const std::vector<tree::PackedTree>& wheels,
                     const NeighboursOf& neighbours_of, check::Options options, const gpu::Catalogue& catalogue,
                     Workers& workers, JointVerdict& verdict) {
  std::vector<tree::Tree> trees;
  for (const std::size_t wheel : selection.wheels) trees.push_back(wheels[wheel].tree);
  options.together = true;
  if (selection.has_one_python) options.python = selection.target.python.abi();
  const policy::Platform platform{selection.target.libc, selection.target.arch};
  const resolve::Outside outside{
      .catalogue = catalogue, .platform = platform, .excluded = options.exclude, .preloaded = options.preloaded};
  const resolve::Installation installation =
      resolve::install(trees, neighbours_for(trees, neighbours_of), platform.arch, catalogue);
  const resolve::Graph graph = resolve::load_on_clean_machine(installation, outside, workers);
  const check::Scene scene{installation, graph, check::clean_machine(), options, catalogue, workers};

  Weigher weigher(scene, check::judge_loading(scene));
  for (const Finding& it : check::judge_set(scene)) weigher.add_of_member(it);
  const std::vector<Findings> by_distribution = check::judge_distributions(scene);
  std::size_t index = 0;
  for (const std::size_t wheel : selection.wheels) {
    const Distribution& distribution = installation.distributions()[index];
    weigher.add_of_distribution(distribution, by_distribution[index++]);
    Findings findings = check::judge_installing(scene, distribution, wheels[wheel].packing);
    extend(findings, weigher.weighed[distribution.name]);
    extend(verdict.findings[wheel], findings);
    for (const wheel::Requirement& it : distribution.package->requirements(platform.arch)) {
      const auto marker = wheel::evaluate_marker(it.marker, {platform.arch, "", selection.target.python.minor});
      if (installation.package(it.name) == nullptr && (!marker || marker->must_hold)) add_once(verdict.unseen, it.name);
    }
  }
}

/// A wheel that is in several installations hears of a fault once.
Findings without_repeats(Findings findings) {
  std::set<std::tuple<Rule, Severity, std::string, std::string>> seen;
  std::erase_if(findings,
                [&](const Finding& it) { return !seen.emplace(it.rule, it.severity, it.file, it.message).second; });
  return findings;
}

}  // namespace

JointVerdict judge_together(const std::vector<tree::PackedTree>& wheels, const NeighboursOf& neighbours_of,
                            const check::Options& options, const gpu::Catalogue& catalogue, Workers& workers) {
  const auto [selections, obstacles] = select_wheels(wheels);
  JointVerdict verdict{obstacles, selections.size()};
  for (const Selection& it : selections)
    judge_selection(it, wheels, neighbours_of, options, catalogue, workers, verdict);
  for (Findings& it : verdict.findings) it = check::without_ignored(without_repeats(std::move(it)), options.ignore);
  std::ranges::sort(verdict.unseen);
  return verdict;
}

}  // namespace wheelfix::release
