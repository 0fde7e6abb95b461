// What the loader and the gate make of a tree, before a plan and after it.
#include "wheelfix/check/check.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/plan/harms.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Dependency;
using resolve::Edge;
using resolve::LibraryPtr;
using resolve::Load;

bool is_same_library(const LibraryPtr& was, const LibraryPtr& is) {
  if (!was || !is) return was == is;
  if (was->is_own() && !is->is_own()) return false;  // even its twin will not travel with the tree
  if (was->location == is->location) return true;
  // The catalogue's wheels have moved their libraries, and a promise holds for each of the places.
  if (was->origin == resolve::Origin::promised) return was->distribution == is->distribution;
  return was->file->size() == is->file->size() && hash_of(was->file->content()) == hash_of(is->file->content());
}

std::string name_replaced_by(const Dependency& now, const Comparison& change) {
  const tree::FilePtr file = change.input().find(now.by->name);
  if (!file || contains(file->facts()->linkage.needed, now.name)) return now.name;
  for (const Edits& step : change.steps) {
    for (const auto& [glob, replacement] : step.replace_needed) {
      for (const std::string& name : file->facts()->linkage.needed) {
        if (replacement == now.name && matches(glob, name)) return name;
      }
    }
  }
  return now.name;
}

Finding loss_of(const resolve::Library& lost, const Load& load, const Edge& edge, const Comparison& change) {
  const Dependency& now = *edge.dependency;
  if (lost.is_own() && !change.result().find(lost.name)) {
    return harm(Rule::supplier, now.by->name,
                fmt::format("`--remove-file` takes `{}`, which `{}` needs", lost.name, now.by->name),
                fmt::format("add `--remove-needed {}`, or `--force` if it will come from elsewhere", now.name));
  }
  const std::string instead = now.answer.library ? fmt::format(", but `{}`", now.answer.library->name) : "";
  const std::string route = edge.from == 0 ? "" : fmt::format(" (loaded as {})", load.chain(edge.from));
  const bool is_unrequired =
      lost.origin == resolve::Origin::promised && change.after.installation.locate(now.name).empty();
  return harm(
      Rule::supplier, now.by->name,
      fmt::format("after the edit, `{}` would no longer load `{}`{}{}", now.by->name, lost.name, instead, route),
      fmt::format("keep the {}, or pass `--force` if this is meant",
                  is_unrequired ? "requirement that brings it" : "path that leads there"));
}

/// The errors, and every undefined symbol, even where the gate cannot be sure of it.
Findings faults_of(const State& state, const resolve::Graph& graph, const Comparison& change) {
  const Context& context = change.context;
  const check::Options options;
  const Machine& machine = change.input().is_on_disk() ? context.host.machine() : check::clean_machine();
  const check::Scene scene{state.installation, graph, machine, options, context.catalogue, context.workers};
  Findings faults = check::judge_loading(scene);
  if (change.purpose == Purpose::edit) {
    for (const Findings& more : check::judge_distributions(scene)) extend(faults, more);
  }
  std::erase_if(faults, [&](const Finding& it) {
    const bool is_undefined = it.rule == Rule::symbol && !it.symbols.empty();
    return !is_undefined && (it.severity != Severity::error || change.purpose == Purpose::bundle);
  });
  return faults;
}

Strings topics_of(const Finding& finding) {
  return finding.subjects.empty() ? Strings{finding.message} : finding.subjects;
}

/// The files that are in some load that lacks no library.
std::set<std::string> files_that_load(const resolve::Graph& graph) {
  std::set<const resolve::Library*> libraries;
  for (const Load& load : graph.loads()) {
    if (load.lacks_library()) continue;
    for (const resolve::Node& node : load.nodes) libraries.insert(node.library);
  }
  std::set<std::string> names;
  for (const resolve::Library* it : libraries) names.insert(it->name);
  return names;
}

}  // namespace

Findings find_lost_suppliers(const Comparison& change) {
  std::map<std::pair<std::string, std::string>, std::vector<LibraryPtr>> outcomes;
  change.before.loaded.get()->for_each_dependency([&](const Load&, const Edge& edge) {
    outcomes[{edge.dependency->by->location, edge.name()}].push_back(edge.dependency->answer.library);
  });
  Findings harms;
  change.after.loaded.get()->for_each_dependency([&](const Load& load, const Edge& edge) {
    const Dependency& now = *edge.dependency;
    if (!now.by->is_own() || (now.need != resolve::Need::needed && now.need != resolve::Need::companion)) return;
    // A name that replaces another may lead to another library, but it must lead to one.
    const std::vector<LibraryPtr>& earlier =
        outcomes[{now.by->location, edge.is_missing() ? name_replaced_by(now, change) : now.name}];
    const auto same = [&](const LibraryPtr& it) { return is_same_library(it, now.answer.library); };
    if (earlier.empty() || !earlier.front() || std::ranges::any_of(earlier, same)) return;
    harms.push_back(loss_of(*earlier.front(), load, edge, change).about({now.name}));
  });
  return harms;
}

Findings find_new_errors(const Comparison& change) {
  const auto graph_of = [&](const State& it) -> const resolve::Graph& {
    return *(change.purpose == Purpose::edit ? it.loaded : it.meant).get();
  };
  const Findings faults = faults_of(change.after, graph_of(change.after), change);
  if (faults.empty()) return {};
  std::set<std::tuple<Rule, std::string, std::string>> known;
  for (const Finding& it : faults_of(change.before, graph_of(change.before), change)) {
    for (const std::string& topic : topics_of(it)) known.emplace(it.rule, it.file, topic);
  }
  const std::set<std::string> loading = files_that_load(graph_of(change.before));
  Findings harms;
  for (Finding it : faults) {
    Strings fresh = topics_of(it);
    std::erase_if(fresh, [&](const std::string& topic) { return known.contains({it.rule, it.file, topic}); });
    if (fresh.empty()) continue;
    // A file that lacked a library has lost nothing that can be seen. It may be waiting for `bundle`.
    it.severity = it.file.empty() || loading.contains(it.file) ? Severity::error : Severity::warning;
    if (it.rule == Rule::symbol && it.severity == Severity::error) {
      it.message = fmt::format("after the edit, nothing would give `{}` {}", it.file, listed(fresh, 3));
    } else {
      it.message = fmt::format("after the edit, `{}` would fail: {}", it.file.empty() ? change.input().path() : it.file,
                               it.message);
    }
    if (it.severity == Severity::error) it.hint = "pass `--force` if this is meant";
    it.cause.clear();
    harms.push_back(std::move(it));
  }
  return harms;
}

}  // namespace wheelfix::plan
