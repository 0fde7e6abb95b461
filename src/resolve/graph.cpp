#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

std::string Load::chain(NodeIndex node) const {
  Strings names;
  for (NodeIndex at = node; at != kNoNode; at = nodes[at].parent)
    names.push_back(library(at).is_own() ? library(at).name : library(at).file_name());
  return join(names, " <- ");
}

const Library* Load::plugin_above(NodeIndex node) const {
  for (NodeIndex at = node; at != kNoNode; at = nodes[at].parent) {
    if (nodes[at].need == Need::plugin) return nodes[at].library;
  }
  return nullptr;
}

std::vector<bool> Load::reachable(NodeIndex start, const std::function<bool(const Edge&)>& follow) const {
  std::vector<std::vector<NodeIndex>> targets(nodes.size());
  for (const Edge& edge : edges) {
    if (edge.has_target() && follow(edge)) targets[edge.from].push_back(edge.to);
  }
  std::vector<bool> reached(nodes.size());
  for (std::vector<NodeIndex> pending{start}; !pending.empty();) {
    const NodeIndex node = pending.back();
    pending.pop_back();
    if (!reached[node]) extend(pending, targets[node]);
    reached[node] = true;
  }
  return reached;
}

void Graph::for_each_dependency(const std::function<void(const Load&, const Edge&)>& visit) const {
  for (const auto& [load, edge] : first_edges_) visit(loads_[load], loads_[load].edges[edge]);
}

}  // namespace wheelfix::resolve
