#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::resolve {

Usage usage_of(const elf::Facts& file, const Dependency& dependency, const gpu::Catalogue& catalogue) {
  const LibraryPtr& library = dependency.answer.library;
  const bool at_hand = library && library->origin != Origin::promised;
  const gpu::VendorLibrary* vendor = catalogue.vendor(dependency.name);
  const Strings prefixes = vendor == nullptr ? Strings{} : vendor->symbols;
  const auto comes_from_it = [&](const elf::Import& import) {
    if (!import.file.empty()) return import.file == dependency.name;
    if (at_hand) return library->facts().exports.provides(import.name);
    return !import.copied && std::ranges::any_of(prefixes, [&](const auto& it) { return import.name.starts_with(it); });
  };
  Usage usage{{}, at_hand || !prefixes.empty()};
  for (const elf::Import& import : file.imports) {
    if (comes_from_it(import)) usage.symbols.push_back(&import);
  }
  return usage;
}

Scope::Scope(const Load& whole, NodeIndex top, const Edge* cut)
    : load(whole),
      nodes(whole.reachable(top, [&](const Edge& it) { return it.need() == Need::needed && &it != cut; })) {}

bool Scope::defines(const std::string& symbol) const {
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    if (nodes[node] && load.library(node).facts().exports.provides(symbol)) return true;
  }
  return false;
}

bool Scope::lists(const std::string& name) const {
  return std::ranges::any_of(load.edges, [&](const Edge& it) { return nodes[it.from] && it.name() == name; });
}

NodeIndex node_at(const Load& load, const std::string& location) {
  const auto found = std::ranges::find_if(load.nodes, [&](const Node& it) { return it.library->location == location; });
  return found == load.nodes.end() ? kNoNode : static_cast<NodeIndex>(found - load.nodes.begin());
}

Strings symbols_lost(const Library& user, const Dependency& removed, const Scope& before, const Scope& after,
                     const gpu::Catalogue& catalogue) {
  std::set<const elf::Import*> direct;
  if (&user == removed.by.get() || !after.lists(removed.name)) {
    for (const elf::Import* import : usage_of(user.facts(), removed, catalogue).symbols) direct.insert(import);
  }
  Scope newcomers = after;
  for (NodeIndex node = 0; node < after.nodes.size(); ++node)
    newcomers.nodes[node] = after.nodes[node] && node_at(before.load, after.load.library(node).location) == kNoNode;
  Strings lost;
  for (const elf::Import& import : user.facts().imports) {
    if (import.weak || (!import.file.empty() && !direct.contains(&import))) continue;
    // A versioned symbol loses its version, and might then bind to another in a library that stays. So only one that is
    // newly added can stand in.
    const bool kept = (import.version.empty() ? after : newcomers).defines(import.name);
    // A program's copy of a variable looks like a definition.
    const bool copy_of_removed = import.copied && direct.contains(&import) && !newcomers.defines(import.name);
    if (copy_of_removed || (!kept && (direct.contains(&import) || before.defines(import.name))))
      lost.push_back(import.spelled());
  }
  return lost;
}

Strings lacking_symbols(const Load& load, const Edge& edge, policy::Libc libc) {
  if (!edge.has_target() || load.library(edge.to).origin == Origin::promised || edge.need() != Need::needed) return {};
  const elf::Facts& file = load.library(edge.from).facts();
  const Strings& defined = load.library(edge.to).facts().versions_defined;
  const bool versions_count = libc != policy::Libc::musl;
  Strings lacks;
  for (const elf::VersionNeed& need : file.version_needs) {
    if (need.file != edge.name()) continue;
    const bool absent = versions_count && !need.weak && !defined.empty() && !contains(defined, need.version);
    const std::size_t before = lacks.size();
    for (const elf::Import& import : file.imports) {
      if (import.file != need.file || import.version != need.version || import.weak) continue;
      const auto defines = [&](const Node& it) {
        return it.library->facts().exports.provides(import.name, versions_count ? import.version : "");
      };
      if (absent || std::ranges::none_of(load.nodes, defines)) lacks.push_back(import.spelled());
    }
    if (absent && lacks.size() == before) lacks.push_back(need.version);
  }
  return lacks;
}

}  // namespace wheelfix::resolve
