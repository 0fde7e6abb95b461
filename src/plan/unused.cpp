// The evidence for and against `--remove-needed`.
#include "wheelfix/plan/edits.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::plan {

void require_unused(const resolve::Library& file, const elf::Changes& changes, const Lookup& lookup,
                    const Context& context) {
  for (const std::string& name : file.linkage().needed) {
    if (contains(changes.linkage.needed, name) || changes.renamed.contains(name)) continue;
    const resolve::Usage usage = resolve::usage_of(file.facts(), name, lookup(name).get(), context.catalogue);
    Strings symbols;
    for (const elf::Import* import : usage.symbols) {
      const auto serves = [&](const std::string& other) {
        const resolve::LibraryPtr library = lookup(other);
        return library && library->facts().exports.provides(import->name);
      };
      // A symbol with no version may as well come from a library that stays.
      if (import->weak || (import->version.empty() && std::ranges::any_of(changes.linkage.needed, serves))) continue;
      if (!contains(changes.unversioned, import->name) || !std::ranges::any_of(changes.linkage.needed, serves))
        symbols.push_back(import->spelled());
    }
    if (!symbols.empty()) {
      throw refused("`{}` uses `{}`: it needs {}", file.name(), name, listed(symbols))
          .with_hint(
              "pass `--force` to remove it all the same, if those symbols are never reached or come from elsewhere");
    }
    if (!usage.certain) {
      context.notes.push_back(
          {fmt::format("cannot tell whether `{}` uses `{}`, which is not on this machine", file.name(), name),
           "put its directory on LD_LIBRARY_PATH to have that checked"});
    }
  }
}

}  // namespace wheelfix::plan
