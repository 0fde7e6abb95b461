// The edit that replaces libraries by stubs.
#pragma once

#include <unordered_map>

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::plan {

// Decides which of a library's symbols its stub defines, and finds the files that depend on the omitted ones.

/// A symbol that a file imports from a stubbed library. The importing file is not stubbed itself.
struct SymbolUse {
  std::string file;
  std::string symbol;
};

class StubSymbols {
 public:
  /// `graph` is the installation's load graph. `stubbed` names the files to replace, in addition to any existing stubs.
  StubSymbols(const resolve::Installation& installation, const resolve::Graph& graph, std::set<std::string> stubbed);

  // In these functions, `name` is a library's path in the tree, and `table` has its exports.

  /// Returns the functions that the stub must define.
  [[nodiscard]] elf::ExportTable functions_of(const std::string& name, elf::ExportTable table) const;
  /// Returns the uses of the library's variables, which a stub cannot define.
  [[nodiscard]] std::vector<SymbolUse> uses_of_data(const std::string& name, const elf::ExportTable& table) const;
  /// Returns the calls that may have bound to this library and will now bind to another. Functions whose definitions
  /// are interchangeable are left out.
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

/// Returns true if glibc or another platform library defines the symbol.
bool is_platform_symbol(const std::string& name);

/// Applies `--stub`.
Revision stub_matching(const tree::Tree& tree, const Edits& step, const Context& context);

/// Returns the load graph that determines what each stub must define.
resolve::Graph graph_for_stubs(const resolve::Installation& installation, const Context& context);
/// Replaces the named libraries with stubs.
Revision stub_libraries(const resolve::Installation& installation, const resolve::Graph& graph,
                        const std::set<std::string>& names, const Context& context);

/// Returns how the functions of a stub or a shim respond, with an empty symbol table. `reason` completes the sentence
/// "FUNCTION was called, but".
elf::StubContents stub_contents(const std::string& library, const std::string& reason, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::plan
