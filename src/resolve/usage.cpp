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

bool any_defines(const Load& load, const std::vector<bool>& nodes, const std::string& symbol) {
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    if (nodes[node] && load.library(node).facts().exports.provides(symbol)) return true;
  }
  return false;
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
