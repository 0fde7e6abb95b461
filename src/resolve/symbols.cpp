#include "wheelfix/resolve/symbols.hpp"

#include "wheelfix/policy/exports.hpp"

namespace wheelfix::resolve {

Usage usage_of(const elf::ElfInfo& file, const Dependency& dependency, const gpu::Catalogue& catalogue) {
  const LibraryPtr& library = dependency.resolution.library;
  const bool at_hand = library && library->origin != Origin::promised;
  const gpu::VendorLibrary* vendor = catalogue.vendor(dependency.name);
  const Strings prefixes = vendor == nullptr ? Strings{} : vendor->symbols;
  const auto comes_from_it = [&](const elf::Import& import) {
    if (!import.file.empty()) return import.file == dependency.name;
    if (at_hand) return library->elf_info().exports.provides(import.name);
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
  Scope newcomers = after;
  for (NodeIndex node = 0; node < after.nodes.size(); ++node)
    newcomers.nodes[node] = after.nodes[node] && node_at(before.load, after.load.library(node).location) == kNoNode;
  Strings lost;
  for (const elf::Import& import : user.elf_info().imports) {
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

Strings missing_symbols(const Load& load, const Edge& edge, policy::Libc libc) {
  if (!edge.has_target() || load.library(edge.to).origin == Origin::promised || edge.need() != Need::needed) return {};
  const elf::ElfInfo& file = load.library(edge.from).elf_info();
  const Strings& defined = load.library(edge.to).elf_info().versions_defined;
  const bool versions_count = libc != policy::Libc::musl;
  Strings lacks;
  for (const elf::VersionNeed& need : file.version_needs) {
    if (need.file != edge.name()) continue;
    const bool absent = versions_count && !need.weak && !defined.empty() && !contains(defined, need.version);
    const std::size_t before = lacks.size();
    for (const elf::Import& import : file.imports) {
      if (import.file != need.file || import.version != need.version || import.weak) continue;
      const auto defines = [&](const Node& node) {
        return node.library->elf_info().exports.provides(import.name, versions_count ? import.version : "");
      };
      if (absent || std::ranges::none_of(load.nodes, defines)) lacks.push_back(import.spelled());
    }
    if (absent && lacks.size() == before) lacks.push_back(need.version);
  }
  return lacks;
}

UndefinedImports::UndefinedImports(const Graph& graph, std::optional<unsigned> python)
    : libc_(graph.platform().libc), python_(python), global_(graph.global_libraries) {
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) everything_.insert(&load.library(edge.to));
  });
}

UndefinedImports::Known UndefinedImports::look_up(const Library& library, const Load& load) const {
  Known known;
  for (const elf::Import& import : library.elf_info().imports) {
    if (import.weak || import.copied || !import.file.empty() || policy::python_defines(python_, import.name)) continue;
    const auto defines = [&](const Library* it) { return it->elf_info().exports.provides(import.name); };
    if (std::ranges::any_of(known.definers, defines)) continue;
    const auto definer = std::ranges::find_if(load.nodes, defines, &Node::library);
    if (definer != load.nodes.end()) {
      known.definers.push_back(definer->library);
    } else if (!policy::libc_defines(libc_, import.name) && std::ranges::none_of(global_, defines, &LibraryPtr::get)) {
      known.undefined.push_back(&import);
    }
  }
  return known;
}

const std::vector<const Library*>& UndefinedImports::all_definers(const std::string& symbol) {
  const auto [entry, inserted] = definers_.try_emplace(symbol);
  if (inserted) {
    std::ranges::copy_if(everything_, std::back_inserter(entry->second),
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
    const auto [entry, inserted] = known_.try_emplace(&library);
    Known& known = entry->second;
    const bool anew = inserted || !std::ranges::all_of(known.definers, is_loaded);
    if (anew) known = look_up(library, load);
    Imports undefined = known.undefined;
    if (!anew) {
      std::erase_if(undefined, [&](const elf::Import* it) {
        return load.root->elf_info().exports.provides(it->name) ||
               std::ranges::any_of(all_definers(it->name), is_loaded);
      });
    }
    if (!undefined.empty()) visit(node, undefined);
  }
}

}  // namespace wheelfix::resolve
