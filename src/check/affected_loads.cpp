#include "wheelfix/check/affected_loads.hpp"

#include <array>

namespace wheelfix::check {

using resolve::Load;

bool stops_load(const Finding& finding) {
  return finding.severity == Severity::error && finding.rule != Rule::cuda_version && finding.rule != Rule::companion;
}

AffectedLoads::AffectedLoads(const resolve::Graph& graph) : graph_(graph) {
  for (const Load& load : graph.loads()) {
    for (const resolve::Node& node : load.nodes) by_file_[node.library->name].push_back(&load);
  }
}

std::vector<const Load*> AffectedLoads::of(const Finding& finding) const {
  const auto found = by_file_.find(finding.file);
  if (found == by_file_.end()) return {};
  std::vector<const Load*> loads = found->second;
  if (!finding.at) return loads;
  const Load& first = graph_.loads().at(finding.at->load);
  if (contains(std::array{Rule::cuda_version, Rule::import_order, Rule::driver}, finding.rule)) return {&first};
  if (!finding.at->edge) return loads;
  const resolve::Dependency& faulty = *first.edges.at(*finding.at->edge).dependency;
  std::erase_if(loads, [&](const Load* load) {
    return std::ranges::none_of(load->edges, [&](const resolve::Edge& it) {
      return it.name() == faulty.name && it.dependency->answer.library == faulty.answer.library;
    });
  });
  return loads;
}

}  // namespace wheelfix::check
