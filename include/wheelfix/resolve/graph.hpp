// What the loader does with each root of an installation.
//
// Thousands of modules may load the same hundreds of libraries. So what a name leads to is kept once, as a Dependency,
// and each root's Load only points to those. Most rules need to see each dependency just once.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <unordered_set>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/answer.hpp"

namespace wheelfix::resolve {

/// One way in which a library's request for a name turns out.
struct Dependency {
  LibraryPtr by;
  std::string name;
  Need need;
  Answer answer;        ///< with the reason of the first load in which it turned out so
  bool through_plugin;  ///< `by` was loaded as or by a plugin, so nothing fails if this does
  bool for_program;     ///< the root is a program
};

using NodeIndex = std::uint32_t;
constexpr NodeIndex kNoNode = ~NodeIndex{0};

struct Node {
  const Library* library;
  NodeIndex parent = kNoNode;  ///< the node that first wanted it
  Need need = Need::needed;
  bool through_plugin = false;
};

struct Edge {
  NodeIndex from;
  NodeIndex to;  ///< none if the library is missing, or stays outside every wheel
  const Dependency* dependency;
  const Reason* reason;

  [[nodiscard]] bool has_target() const { return to != kNoNode; }
  [[nodiscard]] const std::string& name() const { return dependency->name; }
  [[nodiscard]] Need need() const { return dependency->need; }
  [[nodiscard]] DependencyKind kind() const { return dependency->answer.kind; }
  [[nodiscard]] bool is_missing() const { return kind() == DependencyKind::missing; }
};

struct Load {
  LibraryPtr root;
  std::vector<Node> nodes{};  ///< in the order of loading, the root first
  std::vector<Edge> edges{};

  [[nodiscard]] const Library& library(NodeIndex node) const { return *nodes[node].library; }
  /// "libb.so <- liba.so <- ext.so".
  [[nodiscard]] std::string chain(NodeIndex node) const;
  [[nodiscard]] bool lacks_library() const {
    return std::ranges::any_of(edges, [](const Edge& it) { return it.is_missing() && it.need() == Need::needed; });
  }
  /// The plugin through which a node was reached, or null.
  [[nodiscard]] const Library* plugin_above(NodeIndex node) const;
  /// For each node, whether `start` leads to it by edges that `follow` accepts.
  [[nodiscard]] std::vector<bool> reachable(NodeIndex start, const std::function<bool(const Edge&)>& follow) const;
};

class Graph {
 public:
  explicit Graph(policy::Platform platform = {}) : platform_(std::move(platform)) {}
  // Edges point into it, so it cannot be copied.
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque allocates
  Graph& operator=(Graph&&) = default;

  [[nodiscard]] const policy::Platform& platform() const { return platform_; }
  [[nodiscard]] const std::vector<Load>& loads() const { return loads_; }
  /// What the process has loaded before any root, and whose symbols every root sees.
  std::vector<LibraryPtr> global_libraries;

  /// Calls `visit` once for each dependency, with the first load and edge that have it.
  void for_each_dependency(const std::function<void(const Load&, const Edge&)>& visit) const;

 private:
  friend class Loader;
  struct ReasonHash {
    std::size_t operator()(const Reason& it) const { return std::hash<std::string>{}(it.detail); }
  };

  policy::Platform platform_;
  std::vector<Load> loads_;
  std::deque<Dependency> dependencies_;
  std::vector<std::pair<std::size_t, std::size_t>> first_edges_;  ///< of each dependency: the load, and the edge in it
  std::unordered_set<Reason, ReasonHash> reasons_;
};

}  // namespace wheelfix::resolve
