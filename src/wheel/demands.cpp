#include "wheelfix/wheel/demands.hpp"

#include <fmt/format.h>
#include <set>

namespace wheelfix::wheel {
namespace {

bool must_hold(const Requirement& requirement, const MarkerEnvironment& machine) {
  if (requirement.marker.empty()) return true;
  const std::optional<MarkerResult> result = evaluate_marker(requirement.marker, machine);
  return result && result->must_hold;
}

}  // namespace

std::string Demand::text() const {
  return fmt::format("{} {} requires `{}{}`", by->name(), by->metadata.get("Version"), requirement.name,
                     requirement.versions);
}

std::vector<Demand> demands_of(const std::vector<const Package*>& roots, const FindPackage& find,
                               const MarkerEnvironment& machine) {
  using Part = std::pair<const Package*, std::string>;  // a distribution, plain or with one extra
  std::vector<Part> parts;
  std::set<Part> seen;
  const auto reach = [&](const Package* package, const std::string& extra) {
    if (package != nullptr && seen.emplace(package, extra).second) parts.emplace_back(package, extra);
  };
  for (const Package* root : roots) reach(root, "");

  std::vector<Demand> demands;
  for (std::size_t i = 0; i < parts.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const auto [package, extra] = parts[i];
    for (const std::string& text : package->metadata.all("Requires-Dist")) {
      const std::optional<Requirement> requirement = Requirement::parse(text);
      if (!requirement || !must_hold(*requirement, {machine.architecture, extra, machine.python})) continue;
      if (!extra.empty() && must_hold(*requirement, machine)) continue;  // the plain part has it
      demands.push_back({package, *requirement});
      const Package* required = find(requirement->name);
      reach(required, "");
      for (const std::string& wanted : requirement->extras) reach(required, wanted);
    }
  }
  return demands;
}

}  // namespace wheelfix::wheel
