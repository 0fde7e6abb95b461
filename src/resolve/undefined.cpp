#include "wheelfix/resolve/undefined.hpp"

#include "wheelfix/policy/exports.hpp"

namespace wheelfix::resolve {

UndefinedImports::UndefinedImports(const Graph& graph, std::optional<unsigned> python)
    : libc_(graph.platform().libc), python_(python), global_(graph.global_libraries) {
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) everything_.insert(&load.library(edge.to));
  });
}

UndefinedImports::Known UndefinedImports::look_up(const Library& library, const Load& load) const {
  Known known;
  for (const elf::Import& import : library.facts().imports) {
    if (import.weak || import.copied || !import.file.empty() || policy::python_defines(python_, import.name)) continue;
    const auto defines = [&](const Library* it) { return it->facts().exports.provides(import.name); };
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
  const auto [entry, fresh] = definers_.try_emplace(symbol);
  if (fresh) {
    std::ranges::copy_if(everything_, std::back_inserter(entry->second),
                         [&](const Library* it) { return it->facts().exports.provides(symbol); });
  }
  return entry->second;
}

void UndefinedImports::for_each_in(const Load& load, const std::function<void(NodeIndex, const Imports&)>& visit) {
  std::vector<const Library*> loaded;
  for (const Node& node : load.nodes) loaded.push_back(node.library);
  std::ranges::sort(loaded);
  const auto is_loaded = [&](const Library* it) { return std::ranges::binary_search(loaded, it); };

  for (NodeIndex node = 0; node < load.nodes.size(); ++node) {
    const Library& library = load.library(node);
    if (!library.is_own()) continue;
    const auto [entry, fresh] = known_.try_emplace(&library);
    Known& known = entry->second;
    const bool anew = fresh || !std::ranges::all_of(known.definers, is_loaded);
    if (anew) known = look_up(library, load);
    Imports undefined = known.undefined;
    if (!anew) {
      std::erase_if(undefined, [&](const elf::Import* it) {
        return load.root->facts().exports.provides(it->name) || std::ranges::any_of(all_definers(it->name), is_loaded);
      });
    }
    if (!undefined.empty()) visit(node, undefined);
  }
}

}  // namespace wheelfix::resolve
