// The edit that replaces libraries by stubs.
#pragma once

#include <unordered_map>

#include "wheelfix/elf/exports.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::plan {

// Which of a library's symbols its stub has, and who cannot do without the others.

/// A file that stays, and one of a library's symbols that it takes.
struct SymbolUse {
  std::string file;
  std::string symbol;
};

class StubSymbols {
 public:
  /// `graph` is of the installation, whose files of these names are to be stubs, besides any that are already.
  StubSymbols(const resolve::Installation& installation, const resolve::Graph& graph, std::set<std::string> stubbed);

  // Each takes a library's name in the tree, and its symbols.

  [[nodiscard]] elf::ExportTable functions_of(const std::string& name, elf::ExportTable table) const;
  /// A stub has no data.
  [[nodiscard]] std::vector<SymbolUse> uses_of_data(const std::string& name, const elf::ExportTable& table) const;
  /// The calls that may have gone to this library and will go to another, unless the two are sure to be alike.
  [[nodiscard]] std::vector<SymbolUse> diverted_calls(const std::string& name, const elf::ExportTable& table) const;

 private:
  struct Importer {
    const resolve::Library* file;
    const elf::Import* import;
  };
  using Loads = std::vector<const resolve::Load*>;

  [[nodiscard]] bool stays(const resolve::Library& library) const;
  [[nodiscard]] const Loads& loads_with(const std::string& name) const;
  [[nodiscard]] const std::set<const resolve::Library*>& staying_loaded_with(const std::string& name) const;
  [[nodiscard]] bool load_together(const std::string& one, const std::string& other) const;
  [[nodiscard]] std::vector<Importer> importers_of(const elf::Export& symbol) const;
  [[nodiscard]] bool has_other_provider(const Importer& importer) const;
  [[nodiscard]] bool is_omitted(const std::string& name, const elf::Export& function) const;

  std::set<std::string> stubbed_;
  std::set<std::string> stubbed_sonames_;
  std::set<const resolve::Library*> staying_;
  std::unordered_multimap<std::string_view, Importer> importers_;
  std::unordered_map<std::string, Loads> loads_;
  mutable std::unordered_map<std::string, std::set<const resolve::Library*>> staying_loaded_with_;
};

/// Whether the C library, or another of the platform's, defines it.
bool is_platform_symbol(const std::string& name);

/// `--stub`.
Revision stub_matching(const tree::Tree& tree, const Edits& step, const Context& context);

/// The graph from which to tell what a stub must define.
resolve::Graph graph_for_stubs(const resolve::Installation& installation, const Context& context);
/// Replaces the libraries of these names.
Revision stub_libraries(const resolve::Installation& installation, const resolve::Graph& graph,
                        const std::set<std::string>& names, const Context& context);

}  // namespace wheelfix::plan
