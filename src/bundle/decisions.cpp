#include "wheelfix/bundle/decisions.hpp"

#include <set>

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {

std::vector<plan::Decision> decisions_of(const Closure& closure, const Placement& placement) {
  std::vector<plan::Decision> decisions;
  std::set<std::pair<std::string, std::string>> told;
  const auto tell = [&](const Reference& reference) {
    plan::Decision decision{reference.name, reference.kind, reference.reason.text(), "", ""};
    if (const std::optional<ComponentId> target = reference.target) {
      decision.place = wheel::shown(placement[*target].location);
      if (closure[*target].is_bundled()) decision.source = closure[*target].library->name;
    }
    if (told.emplace(decision.library, decision.place).second) decisions.push_back(decision);
  };
  for (const Component& component : closure.components) {
    for (const Reference& reference : component.references) {
      // What else a linked library needs is its own wheel's concern.
      if (!component.is_linked() || reference.kind == resolve::DependencyKind::linked) tell(reference);
    }
  }
  std::ranges::for_each(closure.included, tell);
  std::ranges::stable_sort(decisions, {}, &plan::Decision::kind);
  return decisions;
}

}  // namespace wheelfix::bundle
