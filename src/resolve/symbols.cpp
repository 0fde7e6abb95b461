#include "wheelfix/resolve/symbols.hpp"

#include "wheelfix/policy/exports.hpp"

namespace wheelfix::resolve {

Usage usage_of(const elf::ElfInfo& file, const Dependency& dependency, const gpu::Catalogue& catalogue) {
  const LibraryPtr& library = dependency.resolution.library;
  const bool is_available = library && library->origin != Origin::promised;
  const gpu::VendorLibrary* vendor = catalogue.vendor(dependency.name);
  const Strings prefixes = vendor == nullptr ? Strings{} : vendor->symbols;
  const auto is_from_dependency = [&](const elf::Import& import) {
    if (!import.file.empty()) return import.file == dependency.name;
    if (is_available) return library->elf_info().exports.provides(import.name);
    return !import.copied &&
           std::ranges::any_of(prefixes, [&](const auto& prefix) { return import.name.starts_with(prefix); });
  };
  Usage usage{{}, is_available || !prefixes.empty()};
  for (const elf::Import& import : file.imports) {
    if (is_from_dependency(import)) usage.symbols.push_back(&import);
  }
  return usage;
}

Scope::Scope(const Load& whole, NodeIndex top, const Edge* cut)
    : load(whole),
      nodes(whole.reachable(top, [&](const Edge& edge) { return edge.need() == Need::needed && &edge != cut; })) {}

bool Scope::defines(const std::string& symbol) const {
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    if (nodes[node] && load.library(node).elf_info().exports.provides(symbol)) return true;
  }
  return false;
}

bool Scope::lists(const std::string& name) const {
  return std::ranges::any_of(load.edges, [&](const Edge& edge) { return nodes[edge.from] && edge.name() == name; });
}

NodeIndex node_at(const Load& load, const std::string& location) {
  const auto found =
      std::ranges::find_if(load.nodes, [&](const Node& node) { return node.library->location == location; });
  return found == load.nodes.end() ? kNoNode : static_cast<NodeIndex>(found - load.nodes.begin());
}

Strings symbols_lost(const Library& user, const Dependency& removed, const Scope& before, const Scope& after,
                     const gpu::Catalogue& catalogue) {
  std::set<const elf::Import*> direct;
  if (&user == removed.by.get() || !after.lists(removed.name)) {
    for (const elf::Import* import : usage_of(user.elf_info(), removed, catalogue).symbols) direct.insert(import);
  }
  Scope added = after;
  for (NodeIndex node = 0; node < after.nodes.size(); ++node)
    added.nodes[node] = after.nodes[node] && node_at(before.load, after.load.library(node).location) == kNoNode;
  Strings lost;
  for (const elf::Import& import : user.elf_info().imports) {
    if (import.weak || (!import.file.empty() && !direct.contains(&import))) continue;
    // A versioned symbol loses its version, and might then bind to an unrelated definition in a remaining library. So
    // only a newly added library counts as a replacement.
    const bool kept = (import.version.empty() ? after : added).defines(import.name);
    // A copy relocation makes an executable appear to define the variable itself.
    const bool copy_of_removed = import.copied && direct.contains(&import) && !added.defines(import.name);
    if (copy_of_removed || (!kept && (direct.contains(&import) || before.defines(import.name))))
      lost.push_back(import.spelled());
  }
  return lost;
}

Strings missing_symbols(const Load& load, const Edge& edge, policy::Libc libc) {
  if (!edge.has_target() || load.library(edge.to).origin == Origin::promised || edge.need() != Need::needed) return {};
  const elf::ElfInfo& file = load.library(edge.from).elf_info();
  const Strings& defined = load.library(edge.to).elf_info().versions_defined;
  const bool checks_versions = libc != policy::Libc::musl;
  // glibc accepts a library that defines no versions, but aborts if that has no symbol version table at all.
  const elf::ElfInfo& provider = load.library(edge.to).elf_info();
  const bool has_no_table = libc == policy::Libc::glibc && defined.empty() && provider.version_needs.empty();
  Strings missing;
  for (const elf::VersionNeed& need : file.version_needs) {
    if (need.file != edge.name()) continue;
    const bool absent = checks_versions && !need.weak && !defined.empty() && !contains(defined, need.version);
    const std::size_t before = missing.size();
    for (const elf::Import& import : file.imports) {
      if (import.file != need.file || import.version != need.version || import.weak) continue;
      const auto defines = [&](const Node& node) {
        return node.library->elf_info().exports.provides(import.name, checks_versions ? import.version : "");
      };
      const bool aborts = has_no_table && provider.exports.provides(import.name);
      if (absent || aborts || std::ranges::none_of(load.nodes, defines)) missing.push_back(import.spelled());
    }
    if (absent && missing.size() == before) missing.push_back(need.version);
  }
  return missing;
}

UndefinedImports::UndefinedImports(const Graph& graph, std::optional<unsigned> python)
    : libc_(graph.platform().libc), python_(python), global_(graph.global_libraries) {
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) all_libraries_.insert(&load.library(edge.to));
  });
}

UndefinedImports::CachedLookup UndefinedImports::look_up(const Library& library, const Load& load) const {
  CachedLookup lookup;
  for (const elf::Import& import : library.elf_info().imports) {
    if (import.weak || import.copied || !import.file.empty() || policy::python_defines(python_, import.name)) continue;
    const auto defines = [&](const Library* other) { return other->elf_info().exports.provides(import.name); };
    if (std::ranges::any_of(lookup.definers, defines)) continue;
    const auto definer = std::ranges::find_if(load.nodes, defines, &Node::library);
    if (definer != load.nodes.end()) {
      lookup.definers.push_back(definer->library);
    } else if (!policy::libc_defines(libc_, import.name) && std::ranges::none_of(global_, defines, &LibraryPtr::get)) {
      lookup.undefined.push_back(&import);
    }
  }
  return lookup;
}

const std::vector<const Library*>& UndefinedImports::all_definers(const std::string& symbol) {
  const auto [entry, inserted] = definers_.try_emplace(symbol);
  if (inserted) {
    std::ranges::copy_if(all_libraries_, std::back_inserter(entry->second),
                         [&](const Library* library) { return library->elf_info().exports.provides(symbol); });
  }
  return entry->second;
}

void UndefinedImports::for_each_in(const Load& load, const std::function<void(NodeIndex, const Imports&)>& visit) {
  std::vector<const Library*> loaded;
  for (const Node& node : load.nodes) loaded.push_back(node.library);
  std::ranges::sort(loaded);
  const auto is_loaded = [&](const Library* library) { return std::ranges::binary_search(loaded, library); };

  for (NodeIndex node = 0; node < load.nodes.size(); ++node) {
    const Library& library = load.library(node);
    if (!library.is_own()) continue;
    const auto [entry, inserted] = lookups_.try_emplace(&library);
    CachedLookup& lookup = entry->second;
    const bool is_recomputed = inserted || !std::ranges::all_of(lookup.definers, is_loaded);
    if (is_recomputed) lookup = look_up(library, load);
    Imports undefined = lookup.undefined;
    if (!is_recomputed) {
      std::erase_if(undefined, [&](const elf::Import* import) {
        return load.root->elf_info().exports.provides(import->name) ||
               std::ranges::any_of(all_definers(import->name), is_loaded);
      });
    }
    if (!undefined.empty()) visit(node, undefined);
  }
}

}  // namespace wheelfix::resolve
