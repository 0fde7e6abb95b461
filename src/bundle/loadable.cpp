#include "wheelfix/bundle/loadable.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

using resolve::DependencyKind;

/// `bundle` only warns of what lies in the input, and works on some machines.
bool stops_bundle(const Finding& finding) {
  const bool cannot_load =
      contains(std::array{Rule::unresolved, Rule::symbol, Rule::elf, Rule::companion}, finding.rule);
  return cannot_load && finding.severity == Severity::error && !finding.depends_on_use;
}

/// The gate's hints mostly say to bundle, which is what is being done.
std::string hint_for(const Finding& finding, const gpu::Catalogue& catalogue) {
  const bool not_found = finding.rule == Rule::unresolved || finding.rule == Rule::companion;
  if (not_found && catalogue.vendor(finding.file) != nullptr)
    return "a vendor file cannot be given a path: pass `--modify-vendor` if its licence allows that, or `--preload`";
  const std::string ignore = shell_word(fmt::format("{}:{}", name_of(finding.rule), finding.file));
  const std::string otherwise = fmt::format("`--ignore {}` bundles it all the same", ignore);
  if (finding.rule == Rule::symbol && !finding.library.empty())
    return "the library may be older than the one that was built against: name the right one with `--from`; " +
           otherwise;
  return not_found ? otherwise : finding.hint + "; " + otherwise;
}

Error would_not_load(const Finding& finding, const plan::Plan& plan, const gpu::Catalogue& catalogue) {
  const bool vendor = catalogue.vendor(finding.file) != nullptr;
  Error error = refused("once installed, {}`{}` would fail: {}", vendor ? "the vendor file " : "", finding.file,
                        check::for_people(finding.message));
  for (const plan::Change& change : plan.changes()) {
    if (!change.source.empty() && (change.name == finding.file || change.name == finding.library))
      error = error.with_detail(fmt::format("`{}` comes from `{}`", change.name, change.source));
  }
  return error.with_hint(hint_for(finding, catalogue)).with_findings({finding});
}

}  // namespace

void require_installable(const plan::Plan& plan) {
  for (const auto& [name, other] : tree::find_clashes(plan.result())) {
    if (plan.input().find(name) && plan.input().find(other)) continue;
    throw refused("`{}` could not be installed, since `{}` takes its place", name, other)
        .with_hint("choose another `--lib-dir`");
  }
}

resolve::Outside left_outside(resolve::Outside outside, const Closure& closure) {
  for (const Component& component : closure.components) {
    for (const Reference& it : component.references) {
      if (it.kind == DependencyKind::user_provided || (it.kind == DependencyKind::excluded && !component.is_linked()))
        add_once(outside.excluded, it.name);
    }
  }
  return outside;
}

void require_chosen_copies(const resolve::Graph& graph, const Closure& closure, const Placement& placement) {
  std::map<std::string, const resolve::Load*> loads;
  for (const resolve::Load& load : graph.loads()) loads[load.root->location] = &load;
  for (ComponentId root = 0; root < closure.size(); ++root) {
    const auto load = loads.find(placement[root].location);
    if (load == loads.end()) continue;
    for (const ComponentId chosen : closure[root].chosen) {
      const auto is_chosen = [&](const resolve::Node& it) {
        return it.library->location == placement[chosen].location;
      };
      if (std::ranges::any_of(load->second->nodes, is_chosen)) continue;
      throw refused("once installed, `{}` would load another `{}` than `{}`", closure[root].library->name,
                    closure[chosen].name, closure[chosen].library->name)
          .with_hint("give the two libraries different names, or leave one out with `--remove-file`");
    }
  }
}

Findings require_loadable(const plan::Plan& plan, const resolve::Installation& installed, const resolve::Graph& graph,
                          const Options& options, const plan::Context& context) {
  const check::Options gate{.ignore = options.ignore, .preloaded = options.preloaded};
  const Findings findings =
      check::judge_loading({installed, graph, check::clean_machine(), gate, context.catalogue, context.workers});
  for (const Finding& finding : findings) {
    if (stops_bundle(finding)) throw would_not_load(finding, plan, context.catalogue);
  }
  return check::as_warnings(findings);
}

}  // namespace wheelfix::bundle
