#include "wheelfix/plan/removal_guard.hpp"

#include <set>

#include "wheelfix/elf/identity.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Dependency;
using resolve::Edge;
using resolve::Library;
using resolve::Load;
using resolve::NodeIndex;

/// A node of a load, with all that it leads to: the libraries in which its symbols are sure to be sought.
struct Scope {
  Scope(const Load& whole, NodeIndex top)
      : load(whole), nodes(whole.reachable(top, [](const Edge& it) { return it.need() == resolve::Need::needed; })) {}

  [[nodiscard]] bool defines(const std::string& symbol) const { return resolve::any_defines(load, nodes, symbol); }
  [[nodiscard]] bool lists(const std::string& name) const {
    return std::ranges::any_of(load.edges, [&](const Edge& it) { return nodes[it.from] && it.name() == name; });
  }

  const Load& load;
  std::vector<bool> nodes;
};

Error still_used(const Library& user, const Dependency& removed, const Strings& symbols) {
  const std::string route = user.location == removed.by->location ? "" : " by way of `" + removed.by->name + "`";
  return refused("`{}` uses `{}`{}: it needs {}", user.name, removed.name, route, listed(symbols))
      .with_hint("pass `--force` to remove it all the same, if those symbols are never reached or come from elsewhere");
}

NodeIndex node_at(const Load& load, const std::string& location) {
  const auto found =
      std::ranges::find_if(load.nodes, [&](const resolve::Node& it) { return it.library->location == location; });
  return found == load.nodes.end() ? resolve::kNoNode : static_cast<NodeIndex>(found - load.nodes.begin());
}

/// A library that is gone may have been the first to load one of two namesakes, which then served everyone.
void require_same_copies(const Load& before, const Load& after) {
  std::map<std::string, const Library*> loaded;
  for (const Edge& edge : before.edges) {
    if (edge.has_target()) loaded.emplace(edge.name(), &before.library(edge.to));
  }
  for (const Edge& edge : after.edges) {
    const auto was = loaded.find(edge.name());
    if (!edge.has_target() || was == loaded.end() || !was->second->is_own()) continue;
    const Library& now = after.library(edge.to);
    if (now.location == was->second->location ||
        elf::may_be_same_build(now.file->content(), was->second->file->content()))
      continue;
    throw refused("after the edit, `{}` would load `{}` instead of `{}`", after.root->name, now.name, was->second->name)
        .with_hint("pass `--force` if this is meant");
  }
}

class RemovalGuard {
 public:
  RemovalGuard(const tree::Tree& after, const EditSteps& steps, const gpu::Catalogue& catalogue)
      : after_(after), steps_(steps), catalogue_(catalogue) {}

  /// Whether a dependency of the tree as it was is taken away, and not by force.
  [[nodiscard]] bool is_removed(const Library& by, const std::string& name) const {
    const tree::FilePtr edited = by.is_own() ? after_.find(by.name) : nullptr;
    if (!edited || contains(edited->facts()->linkage.needed, name)) return false;
    if (policy::is_libpython(name) && !by.facts().program) return false;  // the interpreter has its symbols
    return std::ranges::any_of(steps_, [&](const Edits& step) {
      return !step.force && step.selects(by.name) && matches_any(step.remove_needed, name);
    });
  }

  void compare(const Load& before, const Load& after) {
    bool any_removed = false;
    for (const Edge& edge : before.edges) {
      const Dependency& dependency = *edge.dependency;
      if (edge.need() != resolve::Need::needed || !is_removed(*dependency.by, dependency.name)) continue;
      const NodeIndex same = node_at(after, dependency.by->location);
      if (same == resolve::kNoNode) continue;
      // The file may be opened by itself, and a file that forgot to list the library may rely on this one to load it.
      require_symbols(dependency, {before, edge.from}, {after, same});
      if (edge.from != 0) require_symbols(dependency, {before, 0}, {after, 0});
      judged(dependency);
      any_removed = true;
    }
    if (any_removed) require_same_copies(before, after);
  }

  /// For a file that no root loads, such as one for another platform, only its own tables can tell.
  void judge_alone(const resolve::LibraryPtr& file) {
    for (const std::string& name : file->linkage().needed) {
      if (!is_removed(*file, name) || judged_.contains({file->name, name})) continue;
      const Dependency dependency{file, name, resolve::Need::needed, {}, false, false};
      Strings symbols;
      for (const elf::Import* import : resolve::usage_of(file->facts(), dependency, catalogue_).symbols) {
        if (!import->weak) symbols.push_back(import->spelled());
      }
      if (!symbols.empty()) throw still_used(*file, dependency, symbols);
      judged(dependency);
    }
  }

  Findings findings;

 private:
  void judged(const Dependency& removed) {
    if (!judged_.emplace(removed.by->name, removed.name).second || policy::is_libpython(removed.name) ||
        resolve::usage_of(removed.by->facts(), removed, catalogue_).certain)
      return;
    findings.push_back(warning(
        Rule::symbol,
        fmt::format("cannot tell whether `{}` uses `{}`, which is not on this machine", removed.by->name, removed.name),
        "put its directory on LD_LIBRARY_PATH to have that checked"));
  }

  void require_symbols(const Dependency& removed, const Scope& before, const Scope& after) const {
    for (NodeIndex node = 0; node < before.nodes.size(); ++node) {
      const Library& user = before.load.library(node);
      if (!before.nodes[node] || !user.is_own()) continue;
      if (const NodeIndex same = node_at(after.load, user.location); same == resolve::kNoNode || !after.nodes[same])
        continue;
      const Strings lost = lost_symbols(user, removed, before, after);
      if (!lost.empty()) throw still_used(user, removed, lost);
    }
  }

  [[nodiscard]] Strings lost_symbols(const Library& user, const Dependency& removed, const Scope& before,
                                     const Scope& after) const {
    std::set<const elf::Import*> direct;
    if (&user == removed.by.get() || !after.lists(removed.name)) {
      for (const elf::Import* import : resolve::usage_of(user.facts(), removed, catalogue_).symbols)
        direct.insert(import);
    }
    Strings lost;
    for (const elf::Import& import : user.facts().imports) {
      if (import.weak || (!import.file.empty() && !direct.contains(&import))) continue;
      // A versioned symbol loses its version, and might then bind to another in a library that stays. So only one
      // that is newly added can stand in.
      const bool kept = import.version.empty() ? after.defines(import.name) : newly_defined(import.name, before, after);
      // A program's copy of a variable looks like a definition.
      const bool copy_of_removed = import.copied && direct.contains(&import);
      if (copy_of_removed || (!kept && (direct.contains(&import) || before.defines(import.name))))
        lost.push_back(import.spelled());
    }
    return lost;
  }

  static bool newly_defined(const std::string& symbol, const Scope& before, const Scope& after) {
    for (NodeIndex node = 0; node < after.nodes.size(); ++node) {
      const Library& library = after.load.library(node);
      if (after.nodes[node] && library.facts().exports.provides(symbol) &&
          node_at(before.load, library.location) == resolve::kNoNode)
        return true;
    }
    return false;
  }

  const tree::Tree& after_;
  const EditSteps& steps_;
  const gpu::Catalogue& catalogue_;
  std::set<std::pair<std::string, std::string>> judged_;
};

}  // namespace

Findings require_removed_libraries_unused(const tree::Tree& before, const tree::Tree& after, const EditSteps& steps,
                                          const policy::Platform& platform, const Context& context) {
  if (std::ranges::all_of(steps, [](const Edits& it) { return it.force || it.remove_needed.empty(); })) return {};
  const resolve::Outside outside{context.catalogue, platform};
  const resolve::Installation was(before);
  const resolve::Installation will_be(after);
  const resolve::Graph old_graph = resolve::load_by_best_guess(was, outside, context.host, context.from);
  const resolve::Graph new_graph = resolve::load_by_best_guess(will_be, outside, context.host, context.from);
  std::map<std::string, const Load*> new_loads;
  for (const Load& load : new_graph.loads()) new_loads[load.root->location] = &load;

  RemovalGuard guard(after, steps, context.catalogue);
  for (const Load& load : old_graph.loads()) {
    if (const auto same = new_loads.find(load.root->location); same != new_loads.end())
      guard.compare(load, *same->second);
  }
  for (const resolve::LibraryPtr& file : was.own()) guard.judge_alone(file);
  return guard.findings;
}

}  // namespace wheelfix::plan
