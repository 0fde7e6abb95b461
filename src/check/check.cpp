#include "wheelfix/check/check.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <utility>

#include "check/rules.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::check {

std::string demangle_names(const std::string& message) {
  Strings parts = split(message, "`");
  for (std::string& part : parts) {
    const std::size_t version = std::min(part.find('@'), part.size());
    part = elf::demangled(part.substr(0, version)) + part.substr(version);
  }
  return join(parts, "`");
}

Findings as_warnings(const Findings& findings) {
  std::map<std::pair<Rule, std::string>, std::size_t> counts;
  for (const Finding& finding : findings) ++counts[{finding.rule, finding.cause_or_message()}];
  Findings warnings;
  for (const Finding& finding : findings) {
    const std::size_t count = std::exchange(counts[{finding.rule, finding.cause_or_message()}], 0);
    if (count == 0 || finding.severity == Severity::note) continue;
    Finding& reported = warnings.emplace_back(finding);
    reported.severity = Severity::warning;
    if (count > 1) reported.message += fmt::format(" (and {})", pluralize(count - 1, "more file"));
  }
  return warnings;
}

namespace {

/// The input that a rule needs, which decides when the rule runs.
enum class Scope : std::uint8_t {
  loading,       ///< the graph of a whole installation
  distribution,  ///< one distribution, packed or installed
  installing,    ///< a wheel as an installer reads it
  wheel,         ///< a wheel as it is published
};

struct Entry {
  Rule rule;
  void (*run)(const RuleContext&, Report&);
  Scope scope = Scope::wheel;
};

constexpr std::array kRules{
    Entry{Rule::archive, check_archive},
    Entry{Rule::record, check_record, Scope::distribution},
    Entry{Rule::metadata, check_metadata, Scope::installing},
    Entry{Rule::metadata, check_metadata_fields, Scope::installing},
    Entry{Rule::metadata, check_metadata_values, Scope::installing},
    Entry{Rule::contents, check_contents_policy, Scope::installing},
    Entry{Rule::tag, check_tag, Scope::distribution},
    Entry{Rule::module, check_module, Scope::distribution},
    Entry{Rule::module, check_own_imports, Scope::installing},
    Entry{Rule::numpy_abi, check_allowed_generation, Scope::installing},
    Entry{Rule::requirement, check_imports_from_c, Scope::installing},
    Entry{Rule::abi3, check_abi3, Scope::distribution},
    Entry{Rule::symlink, check_symlink, Scope::installing},
    Entry{Rule::unresolved, check_unresolved, Scope::loading},
    Entry{Rule::symbol, check_symbol, Scope::loading},
    Entry{Rule::elf, check_elf, Scope::loading},
    Entry{Rule::execstack, check_execstack, Scope::loading},
    Entry{Rule::static_tls, check_static_tls, Scope::loading},
    Entry{Rule::driver, check_driver, Scope::loading},
    Entry{Rule::companion, check_companion, Scope::loading},
    Entry{Rule::cuda_version, check_cuda_version, Scope::loading},
    Entry{Rule::gpu_arch, check_gpu_arch, Scope::distribution},
    Entry{Rule::driver, check_import_without_driver, Scope::distribution},
    Entry{Rule::driver_version, check_driver_version, Scope::distribution},
    Entry{Rule::size, check_size, Scope::installing},
    Entry{Rule::requirement, check_requirement, Scope::distribution},
    Entry{Rule::torch_abi, check_torch_abi, Scope::distribution},
    Entry{Rule::page_size, check_page_size, Scope::loading},
    Entry{Rule::cxx_runtime, check_cxx_runtime, Scope::loading},
    Entry{Rule::fast_math, check_fast_math, Scope::loading},
    Entry{Rule::executable, check_executable},
    Entry{Rule::rpath, check_rpath},
    Entry{Rule::unused, check_unused},
    Entry{Rule::unused, check_unused_driver},
    Entry{Rule::host, check_host, Scope::distribution},
    Entry{Rule::duplicate, check_duplicate},
    Entry{Rule::libpython, check_libpython},
    Entry{Rule::debug_info, check_debug_info},
    Entry{Rule::licence, check_licence},
    Entry{Rule::dlopen, check_driver_names},
    Entry{Rule::dlopen, check_dlopen},
    Entry{Rule::variant, check_variant},
    Entry{Rule::stub, check_stubs, Scope::distribution},
    Entry{Rule::stub, check_stub_calls, Scope::loading},
    Entry{Rule::driver, check_installed_driver, Scope::loading},
    Entry{Rule::sanitizer, check_sanitizer, Scope::loading},
    Entry{Rule::import_order, check_import_order, Scope::loading},
    Entry{Rule::import_order, check_namesakes},
    Entry{Rule::import_order, check_global_symbols, Scope::loading},
    Entry{Rule::symlink, check_cache_links, Scope::loading},
    Entry{Rule::unresolved, check_opened_by_name, Scope::distribution},
    Entry{Rule::companion, check_system_components, Scope::distribution},
    Entry{Rule::numpy_abi, check_generation, Scope::distribution},
    Entry{Rule::host, check_optional_copies, Scope::distribution},
    Entry{Rule::compiler, check_compiler, Scope::distribution},
    Entry{Rule::tag, check_foreign_platform, Scope::distribution},
    Entry{Rule::module, check_installed_imports, Scope::distribution},
    Entry{Rule::requirement, check_pins_of_extras, Scope::distribution},
    Entry{Rule::stub, check_stubs_on_import, Scope::distribution},
};

bool is_ignored(const Finding& finding, const Strings& ignore) {
  return std::ranges::any_of(ignore, [&](const std::string& entry) {
    const std::string rule(name_of(finding.rule));
    if (!entry.starts_with(rule + ":")) return entry == rule;
    return matches_member(entry.substr(rule.size() + 1), finding.file);
  });
}

Findings run_rules(const RuleContext& context, std::optional<Scope> only) {
  Findings findings;
  for (const Entry& entry : kRules) {
    if (only && entry.scope != only) continue;
    Report report(entry.rule, findings);
    entry.run(context, report);
  }
  return without_ignored(std::move(findings), context.options.ignore);
}

}  // namespace

void RuleContext::for_each_dependency(
    const std::function<void(const resolve::Load&, const resolve::Edge&)>& visit) const {
  graph.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
    if (edge.dependency->by->is_own()) visit(load, edge);
  });
}

std::vector<tree::FilePtr> RuleContext::files_in_use() const {
  if (!is_installed()) return distribution->files;
  std::vector<tree::FilePtr> files;
  std::set<const tree::File*> seen;
  for (const resolve::Load* load : loads) {
    if (load->has_missing_library()) continue;
    for (const resolve::Node& node : load->nodes) {
      const resolve::Library& library = *node.library;
      if (library.is_own() && library.distribution == distribution->name && seen.insert(library.file.get()).second)
        files.push_back(library.file);
    }
  }
  return files;
}

Occurrence RuleContext::at(const resolve::Load& load, resolve::NodeIndex node) const {
  return {static_cast<std::size_t>(&load - graph.loads().data()), node};
}

Occurrence RuleContext::at(const resolve::Load& load, const resolve::Edge& edge) const {
  Occurrence occurrence = at(load, edge.from);
  occurrence.edge = &edge - load.edges.data();
  return occurrence;
}

std::string RuleContext::command(std::string_view arguments) const {
  const bool has_several_wheels = options.together && distribution == nullptr;
  return fmt::format("`wheelfix {} {}`", arguments, has_several_wheels ? "WHEEL" : shell_word(tree().path()));
}

std::string link_hint(const std::string& library, const gpu::Catalogue& catalogue) {
  for (const gpu::Provider* provider : catalogue.providers(library)) {
    if (!provider->group.empty())
      return fmt::format("to depend on the vendor's wheel instead, pass `--link {}` to `wheelfix bundle`",
                         provider->group);
  }
  return "";
}

std::string load_chain_note(const resolve::Load& load, resolve::NodeIndex node) {
  return node == 0 ? "" : "dependency chain: " + load.chain(node);
}

void validate(const Options& options) {
  for (const std::string& entry : options.ignore) {
    const std::string rule = entry.substr(0, entry.find(':'));
    if (contains(rule_names(), rule)) continue;
    const Strings suggestions = near_misses(rule, rule_names());
    throw usage_error("unknown rule in `--ignore {}`", entry)
        .with_hint(suggestions.empty() ? "use one of these rules: " + join(rule_names(), ", ")
                                       : fmt::format("did you mean `{}`?", suggestions[0]));
  }
  policy::require_known_tag(options.plat);
  if (!options.driver.empty() && options.driver != gpu::kNoDriver && !gpu::is_driver_version(options.driver))
    throw usage_error("invalid driver version in `--driver {}`", options.driver)
        .with_hint("pass an NVIDIA driver version, such as `535` or `580.65.06`");
}

const System& clean_system() {
  static const System kClean;
  return kClean;
}

Findings check_loading(const CheckContext& context) { return run_rules({context}, Scope::loading); }

std::vector<Findings> check_distributions(const CheckContext& context) {
  std::unordered_map<const resolve::Library*, const resolve::Load*> loads;
  for (const resolve::Load& load : context.graph.loads()) loads[load.root.get()] = &load;
  std::vector<Findings> findings;
  for (const resolve::Distribution& distribution : context.installation.distributions()) {
    RuleContext rule_context{context, &distribution};
    for (const resolve::LibraryPtr& library : distribution.libraries) {
      if (loads.contains(library.get())) rule_context.loads.push_back(loads[library.get()]);
    }
    const bool is_checked = distribution.is_checked && distribution.package != nullptr;
    findings.push_back(is_checked ? run_rules(rule_context, Scope::distribution) : Findings{});
  }
  return findings;
}

Findings check_installing(const CheckContext& context, const resolve::Distribution& wheel,
                          const tree::Packing& packing) {
  return run_rules({context, &wheel, {}, packing}, Scope::installing);
}

Findings check_package_set(const CheckContext& context) {
  Findings findings;
  Report report(Rule::requirement, findings);
  const RuleContext rule_context{context};
  check_requirement_conflicts(rule_context, report);
  check_shared_paths(rule_context, report);
  return findings;
}

Findings without_ignored(Findings findings, const Strings& ignore) {
  std::erase_if(findings, [&](const Finding& finding) { return is_ignored(finding, ignore); });
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

Findings check_wheel(const tree::PackedTree& wheel, const std::vector<tree::Tree>& other_packages,
                     const Options& options, const gpu::Catalogue& catalogue, Workers& workers) {
  const resolve::ExternalLibraries external{.catalogue = catalogue,
                                            .platform = resolve::platform_of(wheel.tree),
                                            .excluded = options.exclude,
                                            .preloaded = options.preloaded};
  const resolve::Installation installation =
      resolve::install(wheel.tree, other_packages, external.platform.arch, catalogue);
  const resolve::Graph graph = resolve::load_on_clean_system(installation, external, workers);
  const CheckContext context{installation, graph, clean_system(), options, catalogue, workers};
  return run_rules({context, &installation.distributions().front(), {}, wheel.packing}, std::nullopt);
}

}  // namespace wheelfix::check
