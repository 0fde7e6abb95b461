#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::resolve {
namespace {

std::vector<LibraryPtr> loaded_by(Strings names, const Lookup& lookup) {
  std::vector<LibraryPtr> libraries;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const LibraryPtr library = policy::is_libpython(names[i]) ? nullptr : lookup(names[i]);
    if (!library) continue;
    libraries.push_back(library);
    for (const std::string& name : library->linkage().needed) add_once(names, name);
  }
  return libraries;
}

}  // namespace

Usage usage_of(const elf::Facts& file, const std::string& name, const Library* provider,
               const gpu::Catalogue& catalogue) {
  const bool at_hand = provider != nullptr && provider->origin != Origin::promised;
  const gpu::VendorLibrary* vendor = catalogue.vendor(gpu::unhashed(base_name(name)));
  const Strings prefixes = vendor == nullptr ? Strings{} : vendor->symbols;
  Usage usage{{}, at_hand || !prefixes.empty()};
  for (const elf::Import& import : file.imports) {
    bool from_it = import.file == name;
    if (import.file.empty() && at_hand) from_it = provider->facts().exports.provides(import.name);
    if (import.file.empty() && !at_hand && !import.copied) {
      from_it =
          std::ranges::any_of(prefixes, [&](const std::string& prefix) { return import.name.starts_with(prefix); });
    }
    if (from_it) usage.symbols.push_back(&import);
  }
  return usage;
}

std::vector<const elf::Import*> lost_symbols(const elf::Facts& file, const std::string& name, const Strings& staying,
                                             const Lookup& lookup, const gpu::Catalogue& catalogue) {
  if (policy::is_libpython(name) && !file.program) return {};  // the interpreter has its symbols
  const std::vector<const elf::Import*> direct = usage_of(file, name, lookup(name).get(), catalogue).symbols;
  const std::set<const elf::Import*> taken(direct.begin(), direct.end());
  const std::vector<LibraryPtr> going = loaded_by({name}, lookup);
  std::optional<std::vector<LibraryPtr>> kept;
  std::vector<const elf::Import*> lost;
  for (const elf::Import& import : file.imports) {
    const auto provides = [&](const LibraryPtr& it) { return it->facts().exports.provides(import.name); };
    if (import.weak || !(taken.contains(&import) || (import.file.empty() && std::ranges::any_of(going, provides))))
      continue;
    // A symbol with no version may as well come from a library that stays.
    if (!kept) kept = loaded_by(staying, lookup);
    if (!import.version.empty() || std::ranges::none_of(*kept, provides)) lost.push_back(&import);
  }
  return lost;
}

Strings lacking_symbols(const Load& load, const Edge& edge, policy::Libc libc) {
  if (!edge.answer.library || edge.answer.library->origin == Origin::promised || edge.need != Need::needed) return {};
  const elf::Facts& file = load.library(edge.from).facts();
  const Strings& defined = edge.answer.library->facts().versions_defined;
  const bool versions_count = libc != policy::Libc::musl;
  Strings lacks;
  for (const elf::VersionNeed& need : file.version_needs) {
    if (need.file != edge.name) continue;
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
