#include "wheelfix/plan/loadable.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

using resolve::DependencyKind;

/// The gate's hints mostly say to bundle, which is what is being done.
std::string hint_for(const check::Finding& finding, const gpu::Catalogue& catalogue) {
  const bool not_found = finding.rule == "unresolved" || finding.rule == "companion";
  if (not_found && catalogue.vendor(base_name(finding.file)) != nullptr)
    return "a vendor file cannot be given a path: pass `--modify-vendor` if its licence allows that, or `--preload`";
  const std::string ignore = shell_word(finding.rule + ":" + finding.file);
  const std::string otherwise = fmt::format("`--ignore {}` bundles it all the same", ignore);
  if (finding.rule == "symbol" && !finding.library.empty())
    return "the library may be older than the one that was built against: name the right one with `--from`; " +
           otherwise;
  return not_found ? otherwise : finding.hint + "; " + otherwise;
}

Error would_not_load(const check::Finding& finding, const Plan& plan, const gpu::Catalogue& catalogue) {
  const bool vendor = catalogue.vendor(base_name(finding.file)) != nullptr;
  Error error = refused("once installed, {}`{}` would fail: {}", vendor ? "the vendor file " : "", finding.file,
                        check::for_people(finding.message));
  for (const Change& change : plan.changes()) {
    if (!change.source.empty() && (change.name == finding.file || change.name == finding.library))
      error = error.with_detail(fmt::format("`{}` comes from `{}`", change.name, change.source));
  }
  return error.with_hint(hint_for(finding, catalogue));
}

}  // namespace

void require_installable(const Plan& plan) {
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

Notes require_loadable(const Plan& plan, const resolve::Installation& installed, const resolve::Graph& graph,
                       const BundleOptions& options, const Context& context) {
  const check::Findings findings = check::judge_loading(
      installed, graph, {.ignore = options.ignore, .preloaded = options.preloaded}, context.catalogue, context.workers);
  for (const check::Finding& finding : findings) {
    if (finding.stops_bundle) throw would_not_load(finding, plan, context.catalogue);
  }
  return check::as_warnings(findings);
}

}  // namespace wheelfix::plan
