#include "wheelfix/check/impact.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {
namespace {

using resolve::Distribution;
using resolve::Library;
using resolve::LibraryPtr;
using resolve::Load;

/// Why a file that cannot load matters, or does not.
enum class Why : std::uint8_t {
  breaks_import,
  version_mismatch,
  nothing_loads,
  system_library,
  only_gpu_backend,
  unreferenced_mismatch,
  other_build,
  optional,
  unreferenced,
};

struct Verdict {
  Severity severity;
  std::string_view note;  ///< `{0}` is the file, and `{1}` its distribution
};

/// One row for each `Why`, in its order.
constexpr std::array<Verdict, 9> kVerdicts{{
    {Severity::error, "importing {1} loads `{0}`"},
    {Severity::error, "{1} uses `{0}`, which is incompatible with another installed component"},
    {Severity::error, "no native module of {1} can be loaded"},
    {Severity::error, "most native modules of {1} need this system library"},
    {Severity::error, "`{0}` is the main GPU backend of {1}, and no other GPU backend loads"},
    {Severity::warning, "this is only a warning because no Python code of {1} is known to load `{0}`"},
    {Severity::warning, "`{0}` is named for another version of a dependency, and no other build in {1} loads"},
    {Severity::note, "`{0}` looks optional, because importing {1} does not load it"},
    {Severity::note, "`{0}` looks optional, because no Python code of {1} is known to load it"},
}};

/// Returns true if the finding makes the load fail. Other errors appear only once the code runs.
bool stops_load(const Finding& finding) {
  return finding.severity == Severity::error && finding.rule != Rule::cuda_version && finding.rule != Rule::companion;
}

struct Roots {
  std::vector<LibraryPtr> referenced;
  std::vector<LibraryPtr> unreferenced;
};

/// Returns true if Python would never import this extension module, because it prefers another file or ignores the
/// suffix.
bool is_never_imported(const Library& file, const resolve::Installation& installation, const std::string& abi) {
  const std::optional<python::ExtensionName> name = python::ExtensionName::parse(file.name);
  if (!name || !file.is_extension_module()) return false;
  if (!abi.empty() && name->is_version_specific() && name->abi != abi && name->abi != abi + "m") return true;
  const std::string module = python::module_name_of(installation.distribution_of(file).path_of(file.name));
  const std::optional<resolve::InstalledFile> imported = installation.modules().imported_for(module, abi);
  // If no Python version is given, each version-specific build of a module is imported by some Python.
  return !module.empty() &&
         (!imported || (imported->file != file.file && !(abi.empty() && name->is_version_specific())));
}

Roots choose_roots(const AssessmentInput& input) {
  const resolve::Installation& installation = input.installation;
  const gpu::Catalogue& catalogue = input.external.catalogue;
  std::set<std::string> needed;
  for (const LibraryPtr& file : installation.own())
    needed.insert(file->linkage().needed.begin(), file->linkage().needed.end());
  Roots roots;
  for (const LibraryPtr& file : installation.own()) {
    const std::string name = file->file_name();
    if (!file->elf_info().dynamic || file->elf_info().program ||
        !resolve::is_for_platform(*file->file, input.external.platform) || !input.is_selected(file->distribution) ||
        is_never_imported(*file, installation, input.options.python) || catalogue.vendor(name) != nullptr)
      continue;
    // Operator libraries such as torchvision's `_C.so` have no init function, but are named and found as modules are.
    const bool is_module = file->is_extension_module() || (name.starts_with('_') && name.ends_with(".so"));
    if (!python::is_test(file->name) &&
        (is_module || installation.load_hints(catalogue).names(file->distribution, name))) {
      roots.referenced.push_back(file);
    } else if (!needed.contains(name) && !needed.contains(file->linkage().soname.value_or(name))) {
      roots.unreferenced.push_back(file);
    }
  }
  return roots;
}

/// A graph with the findings of the load rules. A rule reports only the first load that has a problem, but the severity
/// depends on all of them.
class CheckedGraph {
 public:
  CheckedGraph(const CheckContext& context, bool referenced)
      : graph(context.graph), findings(check_loading(context)), is_referenced(referenced), system_(context.system) {
    for (const Load& load : graph.loads()) {
      ++root_counts_[load.root->distribution];
      for (const resolve::Node& node : load.nodes) by_file_[node.library->name].push_back(&load);
      for (const resolve::Edge& edge : load.edges) {
        if (edge.is_missing()) stopped_[{edge.name(), load.root->distribution}].insert(&load);
      }
    }
    for (const Finding& finding : findings) {
      if (stops_load(finding)) std::ranges::copy(loads_affected_by(finding), std::inserter(failing_, failing_.end()));
    }
  }

  [[nodiscard]] std::vector<const Load*> loads_affected_by(const Finding& finding) const {
    const auto found = by_file_.find(finding.file);
    const bool is_about_loading =
        finding.at || contains(std::array{Rule::elf, Rule::static_tls, Rule::execstack}, finding.rule);
    if (found == by_file_.end() || !is_about_loading) return {};
    std::vector<const Load*> loads = found->second;
    if (finding.rule == Rule::execstack)
      std::erase_if(loads, [&](const Load* load) { return !rejects_executable_stack(*load); });
    if (!finding.at) return loads;
    const Load& first = graph.loads().at(finding.at->load);
    if (contains(std::array{Rule::cuda_version, Rule::import_order, Rule::driver}, finding.rule)) return {&first};
    if (!finding.at->edge) return loads;
    const resolve::Dependency& failed = *first.edges.at(*finding.at->edge).dependency;
    std::erase_if(loads, [&](const Load* load) {
      return std::ranges::none_of(load->edges, [&](const resolve::Edge& edge) {
        return edge.name() == failed.name && edge.dependency->resolution.library == failed.resolution.library;
      });
    });
    return loads;
  }

  [[nodiscard]] bool loads(const Load& load) const { return !failing_.contains(&load); }

  /// Returns true if a missing library stops more than half of a distribution's roots, and at least `minimum` of them.
  [[nodiscard]] bool stops_most(const std::string& library, const std::string& distribution,
                                std::size_t minimum) const {
    const auto found = stopped_.find({library, distribution});
    const std::size_t count = found == stopped_.end() ? 0 : found->second.size();
    return count >= minimum && count * 2 > root_counts_.at(distribution);
  }

  const resolve::Graph& graph;
  const Findings findings;
  const bool is_referenced;

 private:
  /// glibc rejects executable stacks from version 2.41 on. A clean system may have any version.
  [[nodiscard]] bool rejects_executable_stack(const Load& load) const {
    return !system_.has_system_libraries || std::ranges::any_of(load.nodes, [](const resolve::Node& node) {
      return node.library->linkage().soname == "libc.so.6" &&
             contains(node.library->elf_info().versions_defined, "GLIBC_2.41");
    });
  }

  const System& system_;
  std::unordered_map<std::string_view, std::vector<const Load*>> by_file_;
  std::map<std::string, std::size_t> root_counts_;
  std::map<std::pair<std::string, std::string>, std::set<const Load*>> stopped_;  ///< by library and distribution
  std::set<const Load*> failing_;
};

/// Returns true if the distribution has several builds of this library, for different versions of a dependency, and so
/// chooses one at run time.
bool has_sibling_builds(const Library& root, const resolve::Installation& installation) {
  const auto stem_of = [](const Library& file) {
    return join_path(directory_of(file.name), LibraryName(file.name).stem);
  };
  const auto without_digits = [&](const Library& file) {
    return join(split_nonempty(stem_of(file), "0123456789"), "");
  };
  const auto is_sibling = [&](const LibraryPtr& other) {
    return stem_of(*other) != stem_of(root) && without_digits(*other) == without_digits(root);
  };
  return !root.is_extension_module() && std::ranges::any_of(installation.distribution_of(root).libraries, is_sibling);
}

/// Returns true if the root is named for another version of a package that it loads: `addon_torch24.so` with torch
/// 2.14.
bool is_named_for_another_version(const Load& load, const resolve::Installation& installation) {
  const std::string name = join(split_nonempty(lower(load.root->name), "._-"), "");
  return std::ranges::any_of(load.nodes, [&](const resolve::Node& node) {
    const std::string& other = node.library->distribution;
    const wheel::Package* package = installation.package(other);
    if (package == nullptr || other == load.root->distribution || !matches("*" + other + "[0-9][0-9]*", name))
      return false;
    const wheel::Version version = wheel::Version::parse(package->metadata.get("Version")).value_or(wheel::Version{});
    return !has(name, fmt::format("{}{}{}", other, version.number(0), version.number(1)));
  });
}

/// Returns true if a package's `__init__.py` imports the `other` distribution before any of its own modules.
bool imports_first(const resolve::InstalledFile& package, const Distribution& other, const resolve::Modules& modules) {
  if (!resolve::is_python_source(*package.file)) return false;
  for (const python::Import& import : modules.unconditional_imports_in(package.file)) {
    const std::string module = python::absolute_name(import.module, package.path());
    for (const resolve::InstalledFile& file : modules.find(module.substr(0, module.find('.')))) {
      if (file.distribution == package.distribution) return false;
      if (file.distribution == &other) return true;
    }
  }
  return false;
}

/// Returns true if the package may well load the root's missing libraries itself, from where they are installed. Python
/// ignores a module that is named like `MPI.mpich.abi3.so`, so the package's own code picks it, and can prepare for it.
bool may_be_prepared_for(const Load& load, const CheckContext& context) {
  const Library& root = *load.root;
  if (!load.has_missing_library() || !root.is_extension_module() || python::ExtensionName::parse(root.name))
    return false;
  const auto is_available = [&](const resolve::Edge& edge) {
    return !edge.is_missing() || edge.need() != resolve::Need::needed ||
           !context.installation.own_named(edge.name()).empty();
  };
  return std::ranges::all_of(load.edges, is_available) &&
         context.installation.load_hints(context.catalogue).imports_module(root.distribution, "ctypes");
}

class Assessor {
 public:
  explicit Assessor(const CheckContext& context)
      : context_(context), installation_(context.installation), causes_(context) {}

  std::vector<Impact> run(const CheckedGraph& referenced, const CheckedGraph& unreferenced) && {
    record_what_loads(referenced);
    record_what_loads(unreferenced);
    add_load_findings(referenced);
    add_load_findings(unreferenced);
    const std::vector<Findings> findings = check_distributions(context_);
    for (std::size_t i = 0; i < findings.size(); ++i) {
      for (const Finding& finding : findings[i]) add_for_distribution(finding, installation_.distributions()[i]);
    }
    return std::move(impacts_);
  }

 private:
  /// Returns true if importing the distribution, or most of its modules, always loads the file.
  bool is_loaded_on_import(const std::string& distribution, const std::string& file) {
    const resolve::Modules& modules = installation_.modules();
    // An editable distribution has two parts, and the last has the sources.
    const Distribution& owner = *installation_.distributions_named(distribution).back();
    const auto [on_import, inserted] = on_import_.try_emplace(distribution);
    if (inserted) on_import->second = modules.on_import(owner, context_.catalogue);
    const std::string path = owner.tree.find(file) ? owner.path_of(file) : file;
    const std::string module = python::module_name_of(path);
    return on_import->second.loads(path) || (!module.empty() && modules.is_needed_by_most(module, owner));
  }

  [[nodiscard]] bool is_for_gpus(const Load& load) const {
    const auto is_cuda_library = [&](const resolve::Edge& edge) {
      return !context_.catalogue.cuda_majors(gpu::unhashed(edge.name())).empty();
    };
    return std::ranges::any_of(load.edges, is_cuda_library) ||
           !gpu::read_device_code(load.root->file->content(), gpu::Search::usual_sections).containers.empty();
  }

  void record_what_loads(const CheckedGraph& checked) {
    for (const Load& load : checked.graph.loads()) {
      const Library& root = *load.root;
      // A bundled library that loads does not make the package usable.
      if ((checked.loads(load) || may_be_prepared_for(load, context_)) && !root.directory().ends_with(".libs")) {
        partly_loading_.insert(root.distribution);
        if (checked.is_referenced) partly_working_.insert(root.distribution);
      }
      if (context_.options.gpus.empty() || !is_for_gpus(load)) continue;
      if (checked.loads(load)) working_on_gpu_.insert(root.distribution);
      const Library*& largest = largest_gpu_backends_[root.distribution];
      if (largest == nullptr || root.file->size() > largest->file->size()) largest = &root;
    }
  }

  /// If every GPU backend fails, one is reported as the error: the largest, which most likely has the kernels.
  [[nodiscard]] bool is_only_gpu_backend(const Library& root) const {
    const auto largest = largest_gpu_backends_.find(root.distribution);
    return largest != largest_gpu_backends_.end() && largest->second == &root &&
           !working_on_gpu_.contains(root.distribution);
  }

  Why why_it_matters(const Impact& impact, const CheckedGraph& checked) {
    // With fewer roots, a package may well have just one module for each of its optional backends.
    constexpr std::size_t kManyRoots = 4;
    const Library& root = *impact.load->root;
    const std::string& library = impact.finding.library;
    if (checked.is_referenced && is_loaded_on_import(root.distribution, root.name)) return Why::breaks_import;
    if (is_only_gpu_backend(root)) return Why::only_gpu_backend;
    const bool nothing_loads = !(checked.is_referenced ? partly_working_ : partly_loading_).contains(root.distribution);
    const bool is_other_build = is_named_for_another_version(*impact.load, installation_);
    const bool is_mismatch =
        impact.cause.is_version_mismatch() && !is_other_build && !has_sibling_builds(root, installation_);
    if (!checked.is_referenced) {
      if (is_mismatch) return nothing_loads ? Why::nothing_loads : Why::unreferenced_mismatch;
      return is_other_build && nothing_loads ? Why::other_build : Why::unreferenced;
    }
    if (is_mismatch) return Why::version_mismatch;
    if (known_causes().packages.contains(library) && checked.stops_most(library, root.distribution, kManyRoots))
      return Why::system_library;
    return nothing_loads ? Why::nothing_loads : Why::optional;
  }

  /// Returns true if the package that an `import-order` finding is about always imports the conflicting package first.
  bool imports_conflicting_package_first(const Finding& finding, const Library& root) {
    const Distribution* conflicting = installation_.distribution(finding.subjects.back());
    if (conflicting == nullptr || !is_loaded_on_import(root.distribution, root.name)) return false;
    const resolve::Modules& modules = installation_.modules();
    return std::ranges::any_of(modules.outermost_of(installation_.distribution_of(root)), [&](const std::string& name) {
      return std::ranges::any_of(modules.find(name),
                                 [&](const auto& file) { return imports_first(file, *conflicting, modules); });
    });
  }

  /// Returns the severity of a finding that stops no load, or whose rule has already considered how the file is used.
  /// Returns nothing if `why_it_matters` must decide.
  std::optional<Severity> fixed_severity(const Finding& finding, const Library& root, bool is_referenced) {
    if (finding.rule == Rule::symlink || (finding.rule == Rule::driver && is_referenced)) return finding.severity;
    if (finding.rule == Rule::import_order && is_referenced)
      return imports_conflicting_package_first(finding, root) ? Severity::error : Severity::warning;
    if (stops_load(finding)) return std::nullopt;
    return finding.severity == Severity::error && is_referenced ? Severity::warning : Severity::note;
  }

  /// Returns the most important affected load of each distribution, so that each gets the finding only once.
  std::map<std::string, const Load*> one_load_for_each_distribution(const Finding& finding,
                                                                    const CheckedGraph& checked) {
    std::map<std::string, const Load*> chosen;
    for (const Load* load : checked.loads_affected_by(finding)) {
      const Library& root = *load->root;
      const auto [entry, inserted] = chosen.emplace(root.distribution, load);
      if (!inserted && stops_load(finding) &&
          (is_only_gpu_backend(root) || is_loaded_on_import(root.distribution, root.name)))
        entry->second = load;
    }
    return chosen;
  }

  void add_load_findings(const CheckedGraph& checked) {
    // Missing libraries that few roots need, in distributions where nothing loads. They are decided last, and become
    // errors only if no other error explains why the distribution cannot load.
    std::vector<Impact> undecided;
    for (const Finding& finding : checked.findings) {
      if (finding.rule == Rule::elf && checked.is_referenced) add_if_unreadable(finding);
      for (const auto& [distribution, load] : one_load_for_each_distribution(finding, checked)) {
        if (!checked.is_referenced && reported_.contains({distribution, finding.rule, finding.file, finding.library}))
          continue;
        Impact impact{finding, distribution, load, causes_.of(finding, *load)};
        if (const std::optional<Severity> severity = fixed_severity(finding, *load->root, checked.is_referenced)) {
          add(std::move(impact), *severity);
          continue;
        }
        const Why why = why_it_matters(impact, checked);
        if (why == Why::nothing_loads && checked.is_referenced && finding.rule == Rule::unresolved &&
            !checked.stops_most(finding.library, distribution, 1)) {
          undecided.push_back(std::move(impact));
        } else {
          add(std::move(impact), why);
        }
      }
    }
    const std::set<std::string> explained = failing_;
    for (const Impact& impact : undecided)
      add(impact, explained.contains(impact.distribution) ? Why::optional : Why::nothing_loads);
  }

  /// Adds the finding if its file is too corrupt to parse. Such a file is part of no load.
  void add_if_unreadable(const Finding& finding) {
    if (python::is_test(finding.file)) return;
    for (const tree::Tree& tree : installation_.trees()) {
      const LibraryPtr file = tree.find(finding.file) ? installation_.at(tree.location_of(finding.file)) : nullptr;
      if (!file || file->is_valid_elf()) continue;
      const bool matters =
          python::is_named_as_extension(finding.file) || is_loaded_on_import(file->distribution, file->name);
      add({finding, file->distribution}, matters ? Severity::error : Severity::warning);
    }
  }

  Severity severity_for_distribution(const Finding& finding, const Distribution& distribution) {
    const auto is_other_module = [&](const LibraryPtr& file) {
      return file->name != finding.file && file->is_extension_module();
    };
    switch (finding.rule) {
      // Debuggers, and packages with a fallback in Python, have modules for some versions of Python only.
      case Rule::module:
        if (distribution.is_unrecorded(finding.file) && finding.severity == Severity::warning) return Severity::warning;
        return is_loaded_on_import(distribution.name, finding.file) ? finding.severity : Severity::note;
      // Kernels that exist only for other GPUs are common, and the user cannot change them.
      case Rule::gpu_arch:
        return finding.severity == Severity::error ? Severity::error : Severity::note;
      // These rules are about versions that are not installed. The load rules cover the installed ones.
      case Rule::abi3:
      case Rule::torch_abi:
        return Severity::note;
      case Rule::numpy_abi:
        return is_loaded_on_import(distribution.name, finding.file) ||
                       std::ranges::none_of(distribution.libraries, is_other_module)
                   ? finding.severity
                   : Severity::warning;
      default:
        return finding.severity;
    }
  }

  void add_for_distribution(const Finding& finding, const Distribution& distribution) {
    // A library on LD_LIBRARY_PATH that has already caused a failure needs no warning of its own.
    const auto has_failed = [&](const std::string& library) {
      return failed_libraries_.contains({distribution.name, library});
    };
    if (finding.rule == Rule::host && std::ranges::any_of(finding.subjects, has_failed)) return;
    add({finding, distribution.name}, severity_for_distribution(finding, distribution));
  }

  void add(Impact impact, Why why) {
    const Verdict& verdict = kVerdicts.at(static_cast<std::size_t>(why));
    impact.finding.notes.push_back(
        fmt::format(fmt::runtime(verdict.note), impact.load->root->name, impact.distribution));
    add(std::move(impact), verdict.severity);
  }

  void add(Impact impact, Severity severity) {
    Finding& finding = impact.finding;
    finding.severity = severity;
    if (severity == Severity::error) failing_.insert(impact.distribution);
    reported_.emplace(impact.distribution, finding.rule, finding.file, finding.library);
    if (impact.load != nullptr) failed_libraries_.emplace(impact.distribution, finding.library);
    impacts_.push_back(std::move(impact));
  }

  const CheckContext& context_;
  const resolve::Installation& installation_;
  FailureCauses causes_;
  std::vector<Impact> impacts_;
  // All of these are by distribution.
  std::map<std::string, resolve::OnImport> on_import_;
  std::map<std::string, const Library*> largest_gpu_backends_;
  std::set<std::string> partly_loading_;  ///< some root loads
  std::set<std::string> partly_working_;  ///< some root that Python uses loads
  std::set<std::string> working_on_gpu_;
  std::set<std::string> failing_;
  std::set<std::tuple<std::string, Rule, std::string, std::string>> reported_;
  std::set<std::pair<std::string, std::string>> failed_libraries_;
};

}  // namespace

Assessment assess(const AssessmentInput& input) {
  const Roots roots = choose_roots(input);
  Assessment assessment{input.load(roots.referenced), input.load(roots.unreferenced)};
  const auto context_of = [&](const resolve::Graph& graph) {
    return CheckContext{input.installation,       graph,        input.system, input.options,
                        input.external.catalogue, input.workers};
  };
  const CheckContext context = context_of(assessment.referenced);
  assessment.impacts = Assessor(context).run({context, true}, {context_of(assessment.unreferenced), false});
  return assessment;
}

}  // namespace wheelfix::check
