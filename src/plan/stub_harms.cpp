// What a stub takes away besides the calls that its maker has given up.
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/harms.hpp"
#include "wheelfix/plan/stub_symbols.hpp"
#include "wheelfix/resolve/loader.hpp"

namespace wheelfix::plan {
namespace {

std::map<std::string, Strings> by_file(const std::vector<SymbolUse>& uses) {
  std::map<std::string, Strings> symbols;
  for (const SymbolUse& it : uses) symbols[it.file].push_back(it.symbol);
  return symbols;
}

void add_symbol_harms(const tree::File& original, const StubSymbols& symbols, Findings& harms) {
  const std::string& name = original.name();
  const elf::ExportTable table = elf::list_exports(original.content());
  for (const auto& [user, data] : by_file(symbols.uses_of_data(name, table))) {
    harms.push_back(
        harm(Rule::stub, user,
             fmt::format("`{}` uses data of `{}`, which a stub cannot give: {}", user, name, listed(data, 3)),
             "keep the library, or stub its user too")
            .about_symbols(data));
  }
  for (const auto& [user, functions] : by_file(symbols.diverted_calls(name, table))) {
    harms.push_back(warning(Rule::stub, fmt::format("`{}` calls {}, which the stub of `{}` leaves to another library",
                                                    user, listed(functions, 3), name))
                        .about(functions));
  }
}

/// A part of a product may do its work with no call at all, as cuDNN's engines do.
void add_lost_companions(const tree::File& original, const Comparison& change, Findings& harms) {
  for (const resolve::LibraryPtr& library : change.after.installation.own()) {
    for (const auto& [glob, need] : resolve::companion_patterns(*library, change.context.catalogue)) {
      if (need != resolve::Need::companion || !matches(glob, base_name(original.name()))) continue;
      harms.push_back(harm(Rule::stub, library->name,
                           fmt::format("`{}` opens `{}`, and cannot work with a stub", library->name, original.name()),
                           "keep the library, or stub both")
                          .about({original.name()}));
    }
  }
}

}  // namespace

Findings find_stub_harms(const Comparison& change) {
  std::vector<tree::FilePtr> originals;
  for (const resolve::LibraryPtr& library : change.after.installation.own()) {
    const tree::FilePtr before = change.input().find(library->name);
    if (elf::is_stub(library->facts()) && before && before->facts() && !elf::is_stub(*before->facts()))
      originals.push_back(before);
  }
  if (originals.empty()) return {};
  const StubSymbols symbols(change.after.installation, *change.after.meant.get(), {});
  Findings harms;
  for (const tree::FilePtr& original : originals) {
    add_symbol_harms(*original, symbols, harms);
    add_lost_companions(*original, change, harms);
    // The catalogue's libraries are known to do nothing for others until they are called.
    if (change.context.catalogue.vendor(original->name()) == nullptr && elf::has_constructors(original->content())) {
      harms.push_back({Rule::stub, Severity::warning, original->name(),
                       "its constructors no longer run when it is loaded",
                       "keep the library if it is there for those, as a plugin that registers itself is"});
    }
  }
  return harms;
}

}  // namespace wheelfix::plan
