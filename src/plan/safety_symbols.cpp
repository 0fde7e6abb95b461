// Safety checks for symbols that a plan leaves undefined, in cases that the load rules cannot detect.
#include "plan/regressions.hpp"
#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/symbols.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Dependency;
using resolve::Edge;
using resolve::Library;
using resolve::Load;
using resolve::NodeIndex;
using resolve::Scope;

class LostSymbols {
 public:
  explicit LostSymbols(const TreeChange& change) : change_(change), catalogue_(change.context.catalogue) {}

  /// Returns true if the edits remove the DT_NEEDED entry `name` from `by`, a file of the input.
  [[nodiscard]] bool is_removed(const Library& by, const std::string& name) const {
    const tree::FilePtr edited = by.is_own() ? change_.result().find(by.name) : nullptr;
    if (!edited || !edited->elf_info() || contains(edited->elf_info()->linkage.needed, name)) return false;
    if (policy::is_libpython(name) && !by.elf_info().program) return false;  // the interpreter defines its symbols
    // A replaced entry does not count. The new library may be unavailable, and the load rules check it if it is found.
    return std::ranges::none_of(change_.steps, [&](const Edits& step) {
      const auto replaces = [&](const auto& pair) { return matches(pair.first, name); };
      return step.selects(by.name) && !matches_any(step.remove_needed, name) &&
             std::ranges::any_of(step.replace_needed, replaces);
    });
  }

  void compare(const Load& before, const Load& after) {
    bool any_removed = false;
    for (const Edge& edge : before.edges) {
      const Dependency& dependency = *edge.dependency;
      if (edge.need() != resolve::Need::needed || !is_removed(*dependency.by, dependency.name)) continue;
      const NodeIndex same = resolve::node_at(after, dependency.by->location);
      if (same == resolve::kNoNode) continue;
      // Check the file's own scope, since it may be opened directly. Check the root's scope too, since an underlinked
      // file may rely on this one to load the library.
      const Scope scope(after, same);
      compare_scopes(dependency, {before, edge.from}, scope);
      if (edge.from != 0) compare_scopes(dependency, {before, 0}, {after, 0});
      check_unavailable(dependency, &scope);
      any_removed = true;
    }
    if (any_removed) compare_copies(before, after);
  }

  /// Checks a file that nothing loads, such as one for another platform, by its own symbol tables.
  void check_alone(const resolve::LibraryPtr& file) {
    for (const std::string& name : file->linkage().needed) {
      if (!is_removed(*file, name) || checked_.contains({file->name, name})) continue;
      const Dependency dependency{file, name, resolve::Need::needed, {}, false, false};
      Strings symbols;
      for (const elf::Import* import : resolve::usage_of(file->elf_info(), dependency, catalogue_).symbols) {
        if (!import->weak) symbols.push_back(import->spelled());
      }
      add_use(*file, dependency, symbols);
      check_unavailable(dependency, nullptr);
    }
  }

  Findings regressions;

 private:
  /// Returns true if `user` becomes a stub, and so imports no symbols.
  [[nodiscard]] bool will_be_stub(const Library& user) const {
    const tree::FilePtr file = change_.result().find(user.name);
    return file && file->elf_info() && elf::is_stub(*file->elf_info());
  }

  void add_use(const Library& user, const Dependency& removed, const Strings& symbols) {
    if (symbols.empty() || will_be_stub(user) || !reported_.emplace(user.name, removed.name).second) return;
    Finding finding =
        regression(Rule::symbol, user.name,
                   fmt::format("removing the dependency on `{}` would leave undefined symbols in `{}`: {}",
                               removed.name, user.name, format_list(symbols)),
                   "if the symbols are never used, or another library will provide them, pass `--force`");
    if (user.location != removed.by->location)
      finding.with_note(fmt::format("`{}` relies on `{}` to load `{}`", user.name, removed.by->name, removed.name));
    regressions.push_back(finding.about_symbols(symbols));
  }

  /// Checks a removed library that is not available. Any symbol with no other known provider may be one of its symbols.
  void check_unavailable(const Dependency& removed, const Scope* after) {
    const Library& user = *removed.by;
    if (!checked_.emplace(user.name, removed.name).second || policy::is_libpython(removed.name) || will_be_stub(user) ||
        reported_.contains({user.name, removed.name}) ||
        resolve::usage_of(user.elf_info(), removed, catalogue_).certain)
      return;
    // An optional library still loads wherever it is installed, so the file loses no symbol there.
    const auto makes_optional = [&](const Edits& step) {
      return step.selects(user.name) && matches_any(step.optional, removed.name);
    };
    if (std::ranges::any_of(change_.steps, makes_optional)) return;
    Strings prefixes;
    for (const std::string& name : change_.result().find(user.name)->elf_info()->linkage.needed)
      extend(prefixes, catalogue_.symbol_prefixes(name));
    Strings unresolved;
    for (const elf::Import& import : user.elf_info().imports) {
      const std::string& name = import.name;
      const bool is_from_platform = policy::python_defines(std::nullopt, name) || is_platform_symbol(name);
      if (import.weak || import.copied || !import.file.empty() || is_from_platform || elf::has_prefix(name, prefixes))
        continue;
      if (after == nullptr || !after->defines(name)) unresolved.push_back(name);
    }
    if (unresolved.empty()) return;
    regressions.push_back(
        regression(Rule::symbol, user.name,
                   fmt::format("removing the dependency on `{}` may leave undefined symbols in `{}`: {}", removed.name,
                               user.name, format_list(unresolved, 3)),
                   {"to check which symbols the library defines, add its directory to LD_LIBRARY_PATH", kForceHint})
            .with_note(fmt::format("no other library defines these symbols, and `{}` was not found on this system",
                                   removed.name))
            .about_symbols(unresolved));
  }

  void compare_scopes(const Dependency& removed, const Scope& before, const Scope& after) {
    for (NodeIndex node = 0; node < before.nodes.size(); ++node) {
      const Library& user = before.load.library(node);
      if (!before.nodes[node] || !user.is_own()) continue;
      if (const NodeIndex same = resolve::node_at(after.load, user.location);
          same != resolve::kNoNode && after.nodes[same])
        add_use(user, removed, resolve::symbols_lost(user, removed, before, after, catalogue_));
    }
  }

  /// Reports a name that now resolves to a different library. If two libraries have one name, the first to be loaded is
  /// used by all files, and the removed library may have been what loaded it.
  void compare_copies(const Load& before, const Load& after) {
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
      const std::string& root = after.root->name;
      regressions.push_back(regression(Rule::supplier, root,
                                       fmt::format("after the edit, `{}` would load `{}` instead of `{}`", root,
                                                   now.name, was->second->name))
                                .about({edge.name()}));
    }
  }

  const TreeChange& change_;
  const gpu::Catalogue& catalogue_;
  std::set<std::pair<std::string, std::string>> checked_;
  std::set<std::pair<std::string, std::string>> reported_;
};

}  // namespace

Findings find_lost_symbols(const TreeChange& change) {
  LostSymbols lost(change);
  const std::vector<resolve::LibraryPtr>& files = change.before.installation.own();
  const auto loses_dependency = [&](const resolve::LibraryPtr& file) {
    return std::ranges::any_of(file->linkage().needed,
                               [&](const std::string& name) { return lost.is_removed(*file, name); });
  };
  if (std::ranges::none_of(files, loses_dependency)) return {};
  std::map<std::string, const Load*> new_loads;
  for (const Load& load : change.after.best_guess.get()->loads()) new_loads[load.root->location] = &load;
  for (const Load& load : change.before.best_guess.get()->loads()) {
    if (const auto same = new_loads.find(load.root->location); same != new_loads.end())
      lost.compare(load, *same->second);
  }
  for (const resolve::LibraryPtr& file : files) lost.check_alone(file);
  return lost.regressions;
}

Findings find_changed_interface(const tree::File& before, const tree::File& after,
                                const std::set<std::string>& inside) {
  Findings regressions;
  const std::string& name = after.name();
  const std::string init = "PyInit_" + python::init_name_of(name);
  if (before.elf_info()->exports.provides(init) && !after.elf_info()->exports.provides(init))
    regressions.push_back(
        regression(Rule::module, name, fmt::format("after the edit, `{}` would not define `{}`", name, init))
            .with_note("Python calls that function to import the extension module")
            .about({init}));
  std::set<std::string> known;
  for (const elf::Import& import : before.elf_info()->imports) known.insert(import.spelled());
  for (const elf::Import& import : after.elf_info()->imports) {
    if (import.file.empty() || inside.contains(import.file) || known.contains(import.spelled())) continue;
    regressions.push_back(
        regression(Rule::symbol, name,
                   fmt::format("after the edit, `{}` would import `{}` from `{}`, which may not define it", name,
                               import.spelled(), import.file),
                   fmt::format("if `{}` defines the symbol, pass `--force`", import.file))
            .about_symbols({import.spelled()}));
  }
  return regressions;
}

}  // namespace wheelfix::plan
