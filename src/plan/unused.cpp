// The evidence for and against `--remove-needed`.
#include "wheelfix/plan/edits.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::plan {

void require_unused(const resolve::Library& file, const elf::Changes& changes, const resolve::Lookup& lookup,
                    const Context& context) {
  for (const std::string& name : file.linkage().needed) {
    if (contains(changes.linkage.needed, name) || changes.renamed.contains(name)) continue;
    Strings symbols;
    for (const elf::Import* import :
         resolve::lost_symbols(file.facts(), name, changes.linkage.needed, lookup, context.catalogue)) {
      symbols.push_back(import->spelled());
    }
    if (!symbols.empty()) {
      throw refused("`{}` uses `{}`: it needs {}", file.name(), name, listed(symbols))
          .with_hint(
              "pass `--force` to remove it all the same, if those symbols are never reached or come from elsewhere");
    }
    if (!policy::is_libpython(name) &&
        !resolve::usage_of(file.facts(), name, lookup(name).get(), context.catalogue).certain) {
      context.notes.push_back(
          {fmt::format("cannot tell whether `{}` uses `{}`, which is not on this machine", file.name(), name),
           "put its directory on LD_LIBRARY_PATH to have that checked"});
    }
  }
}

}  // namespace wheelfix::plan
