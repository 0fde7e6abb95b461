// The loader binds a name to the first definition that it finds, and not to the one that the linker saw. cuFile exports
// parts of libstdc++, and `import torch` loads it early, so that libc10's `std::string` is cuFile's. With a stub that
// had all of cuFile's functions, the import would abort. So a function is left out if another library defines it too:
//
//     cuFileRead          only cuFile has it                            in the stub
//     std::string::swap   libstdc++ has it                              left out
//     inflate             a file takes it, and loads a zlib as well     left out
//     inflate             a file takes it, and loads no other           in the stub, or that file would not load
//     plugin_init         an unrelated library has it; nobody links it  in the stub, for whoever asks `dlsym`
#include "wheelfix/plan/stub_symbols.hpp"

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/policy/exports.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Library;
using resolve::Load;

/// Whether it makes no difference which library's definition is taken.
bool is_interchangeable(const std::string& name) {
  static const Strings kLinkers{"_end", "_edata", "__bss_start", "_init", "_fini"};
  return elf::is_cxx_symbol(name) || is_platform_symbol(name) || contains(kLinkers, name);
}

}  // namespace

bool is_platform_symbol(const std::string& name) {
  return policy::libc_defines(policy::Libc::glibc, name) || !policy::platform_library_with(name).empty();
}

StubSymbols::StubSymbols(const resolve::Installation& installation, const resolve::Graph& graph,
                         std::set<std::string> stubbed)
    : stubbed_(std::move(stubbed)) {
  for (const resolve::LibraryPtr& library : installation.own()) {
    if (!stays(*library)) {
      stubbed_sonames_.insert({library->file_name(), library->linkage().soname.value_or(library->file_name())});
      continue;
    }
    staying_.insert(library.get());
    for (const elf::Import& import : library->facts().imports)
      importers_.emplace(import.name, Importer{library.get(), &import});
  }
  for (const Load& load : graph.loads()) {
    for (const resolve::Node& node : load.nodes) {
      loads_[node.library->name].push_back(&load);
      // The machine's copy of a library does not stand in for it: it has the same name, so only one of them loads.
      const bool is_namesake =
          stubbed_sonames_.contains(node.library->linkage().soname.value_or(node.library->file_name()));
      if (node.library->is_own() ? stays(*node.library) : !is_namesake) staying_.insert(node.library);
    }
  }
}

bool StubSymbols::stays(const Library& library) const {
  return !stubbed_.contains(library.name) && !elf::is_stub(library.facts());
}

const StubSymbols::Loads& StubSymbols::loads_with(const std::string& name) const {
  static const Loads kNone;
  const auto found = loads_.find(name);
  return found == loads_.end() ? kNone : found->second;
}

bool StubSymbols::load_together(const std::string& one, const std::string& other) const {
  // Both are in the graph's order, which is that of their addresses.
  return std::ranges::any_of(loads_with(one),
                             [&](const Load* it) { return std::ranges::binary_search(loads_with(other), it); });
}

std::vector<StubSymbols::Importer> StubSymbols::importers_of(const elf::Export& symbol) const {
  std::vector<Importer> found;
  for (auto [it, end] = importers_.equal_range(symbol.name); it != end; ++it) {
    if (symbol.serves(*it->second.import)) found.push_back(it->second);
  }
  std::ranges::sort(found, {}, [](const Importer& it) { return std::string_view(it.file->name); });
  return found;
}

bool StubSymbols::has_other_supplier(const Importer& importer) const {
  const elf::Import& import = *importer.import;
  // These hold even where the other library is not at hand.
  if (!import.file.empty() && !stubbed_sonames_.contains(import.file)) return true;
  if (policy::libc_defines(policy::Libc::glibc, import.name)) return true;
  if (contains(importer.file->linkage().needed, policy::platform_library_with(import.name))) return true;

  const auto supplies = [&](const resolve::Node& it) {
    return it.library->name != importer.file->name && staying_.contains(it.library) &&
           it.library->facts().exports.provides(import.name, import.version);
  };
  const Loads& loads = loads_with(importer.file->name);
  return !loads.empty() &&
         std::ranges::all_of(loads, [&](const Load* it) { return std::ranges::any_of(it->nodes, supplies); });
}

bool StubSymbols::is_left_out(const std::string& name, const elf::Export& function) const {
  if (const std::vector<Importer> importers = importers_of(function); !importers.empty())
    return std::ranges::all_of(importers, [&](const Importer& it) { return has_other_supplier(it); });
  // A library's calls to its own exports go through the loader too, and may come here.
  return is_platform_symbol(function.name) || std::ranges::any_of(staying_, [&](const Library* it) {
           return it->facts().exports.provides(function.name, function.version) &&
                  (elf::is_cxx_symbol(function.name) || load_together(name, it->name));
         });
}

elf::ExportTable StubSymbols::functions_of(const std::string& name, elf::ExportTable table) const {
  std::erase_if(table.exports, [&](const elf::Export& it) { return !it.is_function || is_left_out(name, it); });
  return table;
}

std::vector<SymbolUse> StubSymbols::uses_of_data(const std::string& name, const elf::ExportTable& table) const {
  std::vector<SymbolUse> uses;
  for (const elf::Export& symbol : table.exports) {
    if (symbol.is_function) continue;
    for (const Importer& it : importers_of(symbol)) {
      const bool may_get_this_one = load_together(name, it.file->name) && !is_interchangeable(symbol.name);
      // A program's own variables look like imports too.
      const bool has_no_other = !has_other_supplier(it) && (!it.import->copied || load_together(name, it.file->name));
      if (may_get_this_one || has_no_other) uses.push_back({it.file->name, symbol.name});
    }
  }
  return uses;
}

std::vector<SymbolUse> StubSymbols::diverted_calls(const std::string& name, const elf::ExportTable& table) const {
  std::vector<SymbolUse> calls;
  for (const elf::Export& symbol : table.exports) {
    if (!symbol.is_function || is_interchangeable(symbol.name) || !is_left_out(name, symbol)) continue;
    for (const Importer& it : importers_of(symbol)) {
      if (load_together(name, it.file->name)) calls.push_back({it.file->name, symbol.name});
    }
  }
  return calls;
}

}  // namespace wheelfix::plan
