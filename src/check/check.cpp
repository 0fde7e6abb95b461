#include "wheelfix/check/check.hpp"

#include <array>

#include "wheelfix/check/rules.hpp"

namespace wheelfix::check {
namespace {

struct Rule {
  std::string_view name;
  void (*run)(const Subject&, Report&);
};

constexpr std::array kRules{
    Rule{"archive", check_archive},
    Rule{"record", check_record},
    Rule{"metadata", check_metadata},
    Rule{"tag", check_tag},
    Rule{"unresolved", check_unresolved},
    Rule{"symbol", check_symbol},
    Rule{"elf", check_elf},
    Rule{"execstack", check_execstack},
    Rule{"driver", check_driver},
    Rule{"companion", check_companion},
    Rule{"cuda-version", check_cuda_version},
    Rule{"gpu-arch", check_gpu_arch},
    Rule{"size", check_size},
    Rule{"rpath", check_rpath},
    Rule{"unused", check_unused},
    Rule{"host", check_host},
    Rule{"duplicate", check_duplicate},
    Rule{"libpython", check_libpython},
    Rule{"debug-info", check_debug_info},
    Rule{"licence", check_licence},
};

bool is_ignored(const Finding& finding, const Strings& ignore) {
  return std::ranges::any_of(ignore, [&](const std::string& entry) {
    const std::string glob = entry.substr(std::min(entry.size(), finding.rule.size() + 1));
    return entry == finding.rule || (entry.starts_with(finding.rule + ":") &&
                                     (matches(glob, finding.file) || matches(glob, base_name(finding.file))));
  });
}

}  // namespace

void Subject::for_each_edge(const std::function<void(const resolve::Load&, const resolve::Edge&)>& visit) const {
  for (const resolve::Load& load : graph.loads) {
    for (const resolve::Edge& edge : load.edges) {
      if (load.library(edge.from).origin == resolve::Origin::wheel) visit(load, edge);
    }
  }
}

std::string Subject::command(std::string_view arguments) const {
  return fmt::format("`wheelfix {} {}`", arguments, shell_word(contents.package.path));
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
}

resolve::Site install(const resolve::Contents& contents, const std::vector<resolve::ProviderPtr>& with,
                      const gpu::Catalogue& catalogue) {
  resolve::Site site;
  site.add(contents);
  const std::string machine = contents.platform().arch;
  std::vector<wheel::Requirement> requirements = contents.package.requirements(machine);
  for (const resolve::ProviderPtr& provider : with) {
    site.add(provider);
    extend(requirements, provider->package.requirements(machine));
  }
  site.promise_required(requirements, catalogue);
  return site;
}

Findings judge(const resolve::Contents& contents, const resolve::Site& site, const Options& options,
               const gpu::Catalogue& catalogue, Workers& workers) {
  const resolve::Graph graph =
      resolve::load_installed(contents, site, {catalogue, contents.platform(), options.exclude});
  const Subject subject{contents, site, graph, options, catalogue, workers};
  Findings findings;
  for (const Rule& rule : kRules) {
    Report report(std::string(rule.name), findings);
    rule.run(subject, report);
  }
  std::erase_if(findings, [&](const Finding& finding) { return is_ignored(finding, options.ignore); });
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

}  // namespace wheelfix::check
