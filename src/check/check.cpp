#include "wheelfix/check/check.hpp"

#include <array>

#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::check {
namespace {

/// What a rule needs to see.
enum class Scope : std::uint8_t {
  wheel,
  loading,  ///< only the graph
};

struct Entry {
  Rule rule;
  void (*run)(const Subject&, Report&);
  Scope scope = Scope::wheel;
};

constexpr std::array kRules{
    Entry{Rule::archive, check_archive},
    Entry{Rule::record, check_record},
    Entry{Rule::metadata, check_metadata},
    Entry{Rule::tag, check_tag},
    Entry{Rule::module, check_module},
    Entry{Rule::abi3, check_abi3},
    Entry{Rule::symlink, check_symlink},
    Entry{Rule::unresolved, check_unresolved, Scope::loading},
    Entry{Rule::symbol, check_symbol, Scope::loading},
    Entry{Rule::elf, check_elf, Scope::loading},
    Entry{Rule::execstack, check_execstack, Scope::loading},
    Entry{Rule::static_tls, check_static_tls, Scope::loading},
    Entry{Rule::driver, check_driver, Scope::loading},
    Entry{Rule::companion, check_companion, Scope::loading},
    Entry{Rule::cuda_version, check_cuda_version, Scope::loading},
    Entry{Rule::gpu_arch, check_gpu_arch},
    Entry{Rule::driver_version, check_driver_version},
    Entry{Rule::size, check_size},
    Entry{Rule::requirement, check_requirement},
    Entry{Rule::torch_abi, check_torch_abi},
    Entry{Rule::page_size, check_page_size, Scope::loading},
    Entry{Rule::cxx_runtime, check_cxx_runtime, Scope::loading},
    Entry{Rule::fast_math, check_fast_math, Scope::loading},
    Entry{Rule::executable, check_executable},
    Entry{Rule::rpath, check_rpath},
    Entry{Rule::unused, check_unused},
    Entry{Rule::host, check_host},
    Entry{Rule::duplicate, check_duplicate},
    Entry{Rule::libpython, check_libpython},
    Entry{Rule::debug_info, check_debug_info},
    Entry{Rule::licence, check_licence},
    Entry{Rule::dlopen, check_dlopen},
};

bool is_ignored(const Finding& finding, const Strings& ignore) {
  return std::ranges::any_of(ignore, [&](const std::string& entry) {
    const std::string rule(name_of(finding.rule));
    if (!entry.starts_with(rule + ":")) return entry == rule;
    return matches_member(entry.substr(rule.size() + 1), finding.file);
  });
}

Findings run_rules(const Subject& subject, bool load_rules_only) {
  Findings findings;
  for (const Entry& entry : kRules) {
    if (load_rules_only && entry.scope != Scope::loading) continue;
    Report report(entry.rule, findings);
    entry.run(subject, report);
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
  Report report(Rule::gpu_arch, findings);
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
