#include "wheelfix/check/check.hpp"

#include <array>

#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::check {
namespace {

/// Who runs a rule. `check` runs them all.
enum class Use : std::uint8_t {
  gate_only,
  load_warning,  ///< a load rule, of whose errors `bundle` warns
  load_refusal,  ///< a load rule, on whose errors `bundle` refuses
};

struct Rule {
  std::string_view name;
  void (*run)(const Subject&, Report&);
  Use use = Use::gate_only;
};

constexpr std::array kRules{
    Rule{"archive", check_archive},
    Rule{"record", check_record},
    Rule{"metadata", check_metadata},
    Rule{"tag", check_tag},
    Rule{"module", check_module},
    Rule{"abi3", check_abi3},
    Rule{"symlink", check_symlink},
    Rule{"unresolved", check_unresolved, Use::load_refusal},
    Rule{"symbol", check_symbol, Use::load_refusal},
    Rule{"elf", check_elf, Use::load_refusal},
    Rule{"execstack", check_execstack, Use::load_warning},
    Rule{"static-tls", check_static_tls, Use::load_warning},
    Rule{"driver", check_driver, Use::load_warning},
    Rule{"companion", check_companion, Use::load_refusal},
    Rule{"cuda-version", check_cuda_version, Use::load_warning},
    Rule{"gpu-arch", check_gpu_arch},
    Rule{"driver-version", check_driver_version},
    Rule{"size", check_size},
    Rule{"requirement", check_requirement},
    Rule{"torch-abi", check_torch_abi},
    Rule{"page-size", check_page_size, Use::load_warning},
    Rule{"cxx-runtime", check_cxx_runtime, Use::load_warning},
    Rule{"fast-math", check_fast_math, Use::load_warning},
    Rule{"executable", check_executable},
    Rule{"rpath", check_rpath},
    Rule{"unused", check_unused},
    Rule{"host", check_host},
    Rule{"duplicate", check_duplicate},
    Rule{"libpython", check_libpython},
    Rule{"debug-info", check_debug_info},
    Rule{"licence", check_licence},
    Rule{"dlopen", check_dlopen},
};

bool is_ignored(const Finding& finding, const Strings& ignore) {
  return std::ranges::any_of(ignore, [&](const std::string& entry) {
    if (!entry.starts_with(finding.rule + ":")) return entry == finding.rule;
    return matches_member(entry.substr(finding.rule.size() + 1), finding.file);
  });
}

Findings run_rules(const Subject& subject, bool load_rules_only) {
  Findings findings;
  for (const Rule& rule : kRules) {
    if (load_rules_only && rule.use == Use::gate_only) continue;
    Report report(rule.name, rule.use == Use::load_refusal, findings);
    rule.run(subject, report);
  }
  return without_ignored(std::move(findings), subject.options.ignore);
}

}  // namespace

void Subject::for_each_dependency(const std::function<void(const resolve::Load&, const resolve::Edge&)>& visit) const {
  graph.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
    if (edge.dependency->by->is_own()) visit(load, edge);
  });
}

std::string Subject::command(std::string_view arguments) const {
  return fmt::format("`wheelfix {} {}`", arguments, shell_word(tree().path()));
}

std::string route_to(const resolve::Load& load, resolve::NodeIndex node) {
  return node == 0 ? "" : " when loaded as " + load.chain(node);
}

Strings rule_names() {
  Strings names;
  for (const Rule& rule : kRules) names.emplace_back(rule.name);
  return names;
}

void validate(const Options& options) {
  for (const std::string& entry : options.ignore) {
    const std::string rule = entry.substr(0, entry.find(':'));
    if (contains(rule_names(), rule)) continue;
    const Strings near = near_misses(rule, rule_names());
    throw misused("`--ignore {}`: there is no such rule", entry)
        .with_hint(near.empty() ? "the rules are " + join(rule_names(), ", ")
                                : fmt::format("did you mean `{}`?", near[0]));
  }
  policy::require_known_tag(options.plat);
  if (!options.driver.empty() && !gpu::is_driver_version(options.driver))
    throw misused("`--driver {}` is not a driver's version", options.driver)
        .with_hint("write it as `535` or `580.65.06`");
}

Findings judge_loading(const resolve::Installation& installation, const resolve::Graph& graph, const Options& options,
                       const gpu::Catalogue& catalogue, Workers& workers) {
  return run_rules({installation, graph, {}, options, catalogue, workers}, true);
}

Findings judge_architectures(const tree::Tree& tree, const Options& options, const gpu::Catalogue& catalogue,
                             Workers& workers) {
  const resolve::Installation installation(tree);
  const resolve::Graph graph;
  const tree::Packing packing;
  const Subject subject{installation, graph, packing, options, catalogue, workers};
  Findings findings;
  Report report("gpu-arch", false, findings);
  const auto is_own_code = [&](const resolve::DeviceFile& it) { return !subject.is_vendors(it.name); };
  if (std::ranges::any_of(subject.devices.get(), is_own_code)) check_gpu_arch(subject, report);
  return findings;
}

Findings without_ignored(Findings findings, const Strings& ignore) {
  std::erase_if(findings, [&](const Finding& finding) { return is_ignored(finding, ignore); });
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

Findings judge_wheel(const tree::PackedTree& wheel, const std::vector<tree::Tree>& neighbours, const Options& options,
                     const gpu::Catalogue& catalogue, Workers& workers) {
  const resolve::Outside outside{.catalogue = catalogue,
                                 .platform = resolve::platform_of(wheel.tree),
                                 .excluded = options.exclude,
                                 .preloaded = options.preloaded};
  const resolve::Installation installation = resolve::install(wheel.tree, neighbours, outside.platform.arch, catalogue);
  const resolve::Graph graph = resolve::load_on_clean_machine(installation, outside, workers);
  return run_rules({installation, graph, wheel.packing, options, catalogue, workers}, false);
}

}  // namespace wheelfix::check
