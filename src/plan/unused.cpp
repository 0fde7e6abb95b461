// The evidence for and against `--remove-needed`.
#include "wheelfix/plan/edits.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::plan {
namespace {

/// Refuses if `user` would lose a symbol once `file` lists only the `staying` libraries.
void require_symbols(const resolve::Library& user, const resolve::Library& file, const std::string& name,
                     const Strings& staying, const resolve::Lookup& lookup, const Context& context) {
  Strings symbols;
  for (const elf::Import* import : resolve::lost_symbols(user.facts(), name, staying, lookup, context.catalogue))
    symbols.push_back(import->spelled());
  if (symbols.empty()) return;
  throw refused("`{}` uses `{}`{}: it needs {}", user.name(), name,
                &user == &file ? "" : " by way of `" + file.name() + "`", listed(symbols))
      .with_hint("pass `--force` to remove it all the same, if those symbols are never reached or come from elsewhere");
}

}  // namespace

void require_unused(const resolve::Library& file, const elf::Changes& changes,
                    const std::vector<resolve::LibraryPtr>& siblings, const resolve::Lookup& lookup,
                    const Context& context) {
  for (const std::string& name : file.linkage().needed) {
    if (contains(changes.linkage.needed, name) || changes.renamed.contains(name)) continue;
    require_symbols(file, file, name, changes.linkage.needed, lookup, context);
    // A library that forgot to list it may rely on this file to load it.
    for (const resolve::LibraryPtr& sibling : siblings) {
      if (!contains(sibling->linkage().needed, name))
        require_symbols(*sibling, file, name, changes.linkage.needed, lookup, context);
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
