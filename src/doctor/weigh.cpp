// A root that cannot load is an error if
//   - it does not fit something else that is installed, and is not one of several builds for different releases, or
//   - importing its package, or most of the package's modules, is certain to import it, or
//   - the lack of a usual system library stops most of its distribution's roots, as libEGL does Qt's, or
//   - no other root of its distribution loads either, and no fault that most of them share explains that, or
//   - a GPU is named, and it is its distribution's largest root for GPUs, and no other of those loads.
// Otherwise it is an optional part, such as one of several back ends, and gets a note. A library that nothing is known
// to load is never an error, and is a warning in the first case.
#include "doctor/weigh.hpp"

#include "wheelfix/check/affected_loads.hpp"
#include "wheelfix/check/causes.hpp"
#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::doctor {
namespace {

using check::AffectedLoads;
using check::stops_load;
using resolve::Load;

/// glibc refuses an executable stack from 2.41 on, and no other loader does.
bool refuses_executable_stack(const Load& load) {
  return std::ranges::any_of(load.nodes, [](const resolve::Node& it) {
    return it.library->linkage().soname == "libc.so.6" && contains(it.library->facts().versions_defined, "GLIBC_2.41");
  });
}

/// The loads in which a fault shows on this machine.
std::vector<const Load*> loads_with(const Finding& finding, const AffectedLoads& affected) {
  std::vector<const Load*> loads = affected.of(finding);
  if (finding.rule == Rule::execstack) {
    std::erase_if(loads, [](const Load* it) { return !refuses_executable_stack(*it); });
    return loads;
  }
  const bool is_of_loading = finding.at || finding.rule == Rule::elf || finding.rule == Rule::static_tls;
  return is_of_loading ? loads : std::vector<const Load*>{};
}

Severity severity_of(const Finding& finding, const Remedy& remedy, bool is_essential, Loaded loaded) {
  if (finding.rule == Rule::symlink) return finding.severity;  // the rule has seen the code that loads it
  const bool is_for_installers = finding.rule == Rule::import_order || finding.rule == Rule::driver;
  if (is_for_installers && loaded == Loaded::by_python) return finding.severity;
  if (stops_load(finding) && loaded == Loaded::by_python)
    return remedy.is_mismatch || is_essential ? Severity::error : Severity::note;
  if (stops_load(finding)) return remedy.is_mismatch ? Severity::warning : Severity::note;
  return finding.severity == Severity::error && loaded == Loaded::by_python ? Severity::warning : Severity::note;
}

/// For how many of each distribution's roots a library is missing.
class Misses {
 public:
  explicit Misses(const resolve::Graph& graph) {
    for (const Load& load : graph.loads()) {
      ++roots_[load.root->distribution];
      for (const resolve::Edge& it : load.edges) {
        if (it.is_missing()) stopped_[{it.name(), load.root->distribution}].insert(&load);
      }
    }
  }

  [[nodiscard]] bool stops_most(const std::string& library, const std::string& distribution,
                                std::size_t at_least) const {
    const auto found = stopped_.find({library, distribution});
    const std::size_t count = found == stopped_.end() ? 0 : found->second.size();
    return count >= at_least && count * 2 > roots_.at(distribution);
  }

 private:
  std::map<std::string, std::size_t> roots_;
  std::map<std::pair<std::string, std::string>, std::set<const Load*>> stopped_;
};

/// Whether the distribution has the same library for other releases of something, and so chooses among them.
bool is_one_of_variants(const resolve::Library& root, const resolve::Installation& installation) {
  const auto without_numbers = [](const resolve::Library& it) {
    return join(words(it.name.substr(0, it.name.find(".so")), "0123456789"), "");
  };
  const auto is_variant = [&](const resolve::LibraryPtr& it) {
    return !it->name.starts_with(root.name.substr(0, root.name.find(".so")) + ".so") &&
           without_numbers(*it) == without_numbers(root);
  };
  return !root.is_extension_module() && std::ranges::any_of(installation.distribution_of(root).libraries, is_variant);
}

bool is_only_module(const std::string& file, const resolve::Distribution& distribution) {
  return std::ranges::none_of(distribution.libraries, [&](const resolve::LibraryPtr& it) {
    return it->name != file && it->is_extension_module();
  });
}

}  // namespace

bool Weigher::is_imported(const std::string& distribution, const std::string& file) {
  const resolve::Modules& modules = installation_.modules();
  // Of an editable distribution, the last part is the one with the sources.
  const resolve::Distribution& owner = *installation_.distributions_named(distribution).back();
  const auto [imports, fresh] = certain_imports_.try_emplace(distribution);
  if (fresh) imports->second = modules.certain_imports(modules.outermost_of(owner), &owner);
  const std::string module = python::module_name_of(owner.tree.find(file) ? owner.path_of(file) : file);
  return !module.empty() && (imports->second.contains(module) || modules.is_needed_by_most(module, owner));
}

/// A file that is too damaged to be read is in no load.
void Weigher::add_damage(const Finding& finding) {
  for (const tree::Tree& tree : installation_.trees()) {
    const resolve::LibraryPtr file = installation_.at(tree.location_of(finding.file));
    if (!file || file->is_sound() || python::is_test(finding.file)) continue;
    Finding& told = weighed[file->distribution].emplace_back(finding);
    if (!python::is_named_as_extension(finding.file)) told.severity = Severity::warning;
    told.hint = remedies_.installer.reinstall(file->distribution);
  }
}

void Weigher::add_for_load(const Finding& finding, const Load& load, Loaded loaded, bool is_essential) {
  const resolve::Library& root = *load.root;
  Findings& findings = weighed[root.distribution];
  const auto is_same = [&](const Finding& it) {
    return it.rule == finding.rule && it.file == finding.file && it.library == finding.library;
  };
  if (loaded == Loaded::perhaps && std::ranges::any_of(findings, is_same)) return;
  Remedy remedy = remedies_.for_load(finding, load);
  if (remedy.is_mismatch && is_one_of_variants(root, installation_)) remedy.is_mismatch = false;
  Finding& told = findings.emplace_back(finding);
  told.severity = severity_of(finding, remedy, is_essential, loaded);
  if (stops_load(finding) && is_needed_for_gpu(root)) told.severity = Severity::error;
  if (!remedy.cause.empty()) told.message += "; " + remedy.cause;
  told.hint = remedy.command;
}

/// Of several back ends that fail, one is enough to mend. The largest is the one with the kernels.
bool Weigher::is_needed_for_gpu(const resolve::Library& root) const {
  const auto largest = largest_for_gpus_.find(root.distribution);
  return largest != largest_for_gpus_.end() && largest->second == &root && !working_on_gpu_.contains(root.distribution);
}

bool Weigher::is_for_gpus(const Load& load) const {
  const auto is_cudas = [&](const resolve::Edge& it) {
    return !remedies_.catalogue.cuda_majors(gpu::unhashed(it.name())).empty();
  };
  const Content& content = load.root->file->content();
  return std::ranges::any_of(load.edges, is_cudas) ||
         !gpu::read_device_code(content, gpu::Search::usual_sections).containers.empty();
}

void Weigher::note_what_works(const resolve::Graph& graph, const Findings& findings, Loaded loaded) {
  const AffectedLoads affected(graph);
  std::set<const Load*> failing;
  for (const Finding& finding : findings) {
    if (!stops_load(finding)) continue;
    for (const Load* load : loads_with(finding, affected)) failing.insert(load);
  }
  for (const Load& load : graph.loads()) {
    const resolve::Library& root = *load.root;
    const bool works = !failing.contains(&load);
    // A library that was bundled for the package's sake is no part of it that anyone could use.
    if (works && loaded == Loaded::by_python && !root.directory().ends_with(".libs"))
      partly_working_.insert(root.distribution);
    if (!wants_gpu_ || !is_for_gpus(load)) continue;
    if (works) working_on_gpu_.insert(root.distribution);
    const resolve::Library*& largest = largest_for_gpus_[root.distribution];
    if (largest == nullptr || root.file->size() > largest->file->size()) largest = &root;
  }
}

void Weigher::add_loading(const resolve::Graph& graph, const Findings& findings, Loaded loaded) {
  // With fewer, a package may well have just a module for each of its optional back ends.
  constexpr std::size_t kManyRoots = 4;
  const AffectedLoads affected(graph);
  const Misses misses(graph);
  // Where nothing loads, a library that few roots need is the cause only if no other shows. These wait for that.
  std::vector<std::pair<const Finding*, const Load*>> doubtful;
  for (const Finding& finding : findings) {
    if (finding.rule == Rule::elf && loaded == Loaded::by_python) add_damage(finding);
    for (const Load* load : one_for_each_distribution(finding, loads_with(finding, affected))) {
      const std::string& distribution = load->root->distribution;
      const bool is_fatal = stops_load(finding) && loaded == Loaded::by_python;
      const bool is_needed = is_fatal && (is_imported(distribution, load->root->name) ||
                                          (check::known_causes().packages.contains(finding.library) &&
                                           misses.stops_most(finding.library, distribution, kManyRoots)));
      const bool nothing_loads = is_fatal && !partly_working_.contains(distribution);
      if (nothing_loads && !is_needed && finding.rule == Rule::unresolved &&
          !misses.stops_most(finding.library, distribution, 1)) {
        doubtful.emplace_back(&finding, load);
      } else {
        add_for_load(finding, *load, loaded, is_needed || nothing_loads);
      }
    }
  }
  std::set<std::string> explained;
  for (const auto& [distribution, told] : weighed) {
    if (std::ranges::count(told, Severity::error, &Finding::severity) != 0) explained.insert(distribution);
  }
  for (const auto& [finding, load] : doubtful)
    add_for_load(*finding, *load, loaded, !explained.contains(load->root->distribution));
}

/// Each distribution whose roots a fault stops hears of it once, by way of a root that matters if there is one.
std::vector<const Load*> Weigher::one_for_each_distribution(const Finding& finding,
                                                            const std::vector<const Load*>& loads) {
  std::map<std::string, const Load*> chosen;
  for (const Load* load : loads) {
    const auto [entry, fresh] = chosen.emplace(load->root->distribution, load);
    if (fresh || !stops_load(finding)) continue;
    if (is_needed_for_gpu(*load->root) || is_imported(entry->first, load->root->name)) entry->second = load;
  }
  std::vector<const Load*> each;
  each.reserve(chosen.size());
  for (const auto& [distribution, load] : chosen) each.push_back(load);
  return each;
}

Severity Weigher::weight_of(const Finding& finding, const resolve::Distribution& distribution) {
  switch (finding.rule) {
    // Debuggers and packages with a fallback in Python have modules for some releases only.
    case Rule::module:
      if (finding.severity == Severity::warning && !finding.subjects.empty()) return finding.severity;
      return finding.severity == Severity::error && is_imported(distribution.name, finding.file) ? Severity::error
                                                                                                 : Severity::note;
    // Containers for other GPUs only are usual, and nothing that an installer can change.
    case Rule::gpu_arch:
      return finding.severity == Severity::error ? Severity::error : Severity::note;
    // These are about other releases than the installed ones, on which the load rules have the last word.
    case Rule::abi3:
    case Rule::torch_abi:
      return Severity::note;
    case Rule::numpy_abi:
      return is_imported(distribution.name, finding.file) || is_only_module(finding.file, distribution)
                 ? finding.severity
                 : Severity::warning;
    default:
      return finding.severity;
  }
}

void Weigher::add_distribution(const resolve::Distribution& distribution, const Findings& findings) {
  Findings& all = weighed[distribution.name];
  for (const Finding& finding : findings) {
    const auto has_failed = [&](const Finding& it) { return contains(finding.subjects, it.library); };
    if (finding.rule == Rule::host && std::ranges::any_of(all, has_failed)) continue;
    Finding& told = all.emplace_back(finding);
    told.severity = weight_of(finding, distribution);
    told.hint = remedies_.for_distribution(finding, distribution.name);
  }
}

}  // namespace wheelfix::doctor
