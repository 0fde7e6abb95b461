#include "wheelfix/plan/guards.hpp"

#include <set>

#include "wheelfix/io/hash.hpp"
#include "wheelfix/resolve/machines.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Dependency;
using resolve::Edge;
using resolve::LibraryPtr;
using resolve::Load;

/// A tree, installed and loaded as the gate would.
struct Loaded {
  Loaded(const tree::Tree& tree, const resolve::Outside& outside, const resolve::Host& host, const Context& context)
      : installation(resolve::install(tree, {}, outside.platform.arch, context.catalogue)),
        graph(tree.is_on_disk() ? resolve::load_on_this_machine(installation, outside, host)
                                : resolve::load_on_clean_machine(installation, outside, context.workers)) {}

  /// The errors, and every undefined symbol, even where the gate cannot be sure of it.
  [[nodiscard]] Findings faults(const Context& context) const {
    Findings findings = check::judge_loading(installation, graph, {}, context.catalogue, context.workers);
    std::erase_if(findings, [](const Finding& it) { return it.severity != Severity::error && it.symbols.empty(); });
    return findings;
  }

  /// Whether each load that has the file lacks some library.
  [[nodiscard]] bool misses_library_for(const std::string& file) const {
    return std::ranges::all_of(graph.loads(), [&](const Load& load) {
      return std::ranges::none_of(load.nodes, [&](const resolve::Node& it) { return it.library->name == file; }) ||
             std::ranges::any_of(load.edges,
                                 [](const Edge& it) { return it.is_missing() && it.need() == resolve::Need::needed; });
    });
  }

  resolve::Installation installation;
  resolve::Graph graph;
};

bool is_same_library(const LibraryPtr& a, const LibraryPtr& b) {
  if (!a || !b) return a == b;
  if (a->location == b->location) return true;
  // The catalogue's wheels have moved their libraries, and a promise holds for each of the places.
  if (a->origin == resolve::Origin::promised) return a->distribution == b->distribution;
  return a->file->size() == b->file->size() && hash_of(a->file->content()) == hash_of(b->file->content());
}

Error takes_needed_file(const resolve::Library& library, const Dependency& dependency) {
  return refused("`--remove-file` takes `{}`, which `{}` needs", library.name, dependency.by->name)
      .with_hint(fmt::format("add `--remove-needed {}`, or `--force` if it will come from elsewhere", dependency.name));
}

Error loses(const resolve::Library& library, const Load& load, const Edge& edge) {
  const Dependency& now = *edge.dependency;
  const std::string instead = now.answer.library ? fmt::format(", but `{}`", now.answer.library->name) : "";
  return refused("after the edit, `{}` would no longer load `{}`{}", now.by->name, library.name, instead)
      .with_detail("loaded as " + load.chain(edge.from))
      .with_hint("keep the path that leads there, or pass `--force` if this is meant");
}

std::string name_replaced_by(const Dependency& now, const tree::Tree& before, const EditSteps& steps) {
  const tree::FilePtr file = before.find(now.by->name);
  if (!file || contains(file->facts()->linkage.needed, now.name)) return now.name;
  for (const Edits& step : steps) {
    for (const auto& [glob, replacement] : step.replace_needed) {
      for (const std::string& name : file->facts()->linkage.needed) {
        if (replacement == now.name && matches(glob, name)) return name;
      }
    }
  }
  return now.name;
}

void require_same_libraries(const Loaded& before, const Loaded& after, const EditSteps& steps) {
  std::map<std::pair<std::string, std::string>, std::vector<LibraryPtr>> outcomes;
  before.graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const Dependency& it = *edge.dependency;
    LibraryPtr library = it.answer.library;
    // No path reaches it, so it is either opened first by other means or waits for `bundle`. It is still needed.
    const resolve::Request request{*load.root, *it.by, it.name, it.need, {}};
    const auto meant = edge.is_missing() ? find_by_name(before.installation, request, before.graph.platform())
                                         : std::optional<resolve::Answer>();
    if (meant && after.installation.own_named(it.name).empty() && !after.installation.tree().find(meant->library->name))
      library = meant->library;
    outcomes[{it.by->location, it.name}].push_back(library);
  });

  after.graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const Dependency& now = *edge.dependency;
    if (!now.by->is_own() || (now.need != resolve::Need::needed && now.need != resolve::Need::companion)) return;
    // A name that replaces another may lead to another library, but it must lead to one.
    const std::string name_before =
        edge.is_missing() ? name_replaced_by(now, before.installation.tree(), steps) : now.name;
    const std::vector<LibraryPtr>& earlier = outcomes[{now.by->location, name_before}];
    const auto same = [&](const LibraryPtr& it) { return is_same_library(it, now.answer.library); };
    if (earlier.empty() || !earlier.front() || std::ranges::any_of(earlier, same)) return;
    const resolve::Library& lost = *earlier.front();
    for (const std::string& name : {now.by->name, lost.name, load.root->name}) {
      if (is_on_for(steps, &Edits::force, name)) return;
    }
    if (lost.is_own() && !after.installation.tree().find(lost.name)) throw takes_needed_file(lost, now);
    throw loses(lost, load, edge);
  });
}

}  // namespace

Findings require_loads_as_before(const tree::Tree& before, const tree::Tree& after, const EditSteps& steps,
                                 const policy::Platform& platform, const Context& context) {
  const auto affects_loading = [](const Edits& it) { return it.changes_linkage() || !it.remove_files.empty(); };
  if (std::ranges::none_of(steps, affects_loading)) return {};
  const resolve::Outside outside{context.catalogue, platform};
  const Loaded was(before, outside, context.host, context);
  const Loaded will_be(after, outside, context.host.without(before, after), context);
  require_same_libraries(was, will_be, steps);

  const Findings faults = will_be.faults(context);
  if (faults.empty()) return {};
  std::set<std::pair<std::string, std::string>> known;
  for (const Finding& it : was.faults(context)) {
    known.emplace(it.file, std::string(name_of(it.rule)) + it.cause_or_message() + it.library);
    for (const std::string& symbol : it.symbols) known.emplace(it.file, symbol);
  }
  Findings fresh;
  for (const Finding& it : faults) {
    Strings lost = it.symbols;
    std::erase_if(lost, [&](const std::string& symbol) { return known.contains({it.file, symbol}); });
    // Where a library went missing before, nothing was known of the symbols either.
    if (!lost.empty() && !was.misses_library_for(it.file) && std::ranges::none_of(steps, &Edits::force)) {
      throw refused("after the edit, nothing would give `{}` {}", it.file, check::for_people(listed(lost, 3)))
          .with_hint("pass `--force` if this is meant");
    }
    if (it.symbols.empty()
            ? !known.contains({it.file, std::string(name_of(it.rule)) + it.cause_or_message() + it.library})
            : !lost.empty())
      fresh.push_back(it);
  }
  return check::as_warnings(fresh);
}

}  // namespace wheelfix::plan
