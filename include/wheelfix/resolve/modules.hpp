// Resolves Python imports in an installation: the file that an `import` statement finds, and what that file imports.
#pragma once

#include <map>
#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/distribution.hpp"

namespace wheelfix::resolve {

struct OnImport {
  std::set<std::string> modules;
  std::set<std::string> libraries;  ///< the file names of the libraries that the import opens by path
  Strings library_globs;            ///< the libraries that the import loads, according to the catalogue
  Strings versions_asked;

  /// Whether the import runs or loads the file, given its path in site-packages.
  [[nodiscard]] bool loads(const std::string& path) const;
};

class Modules {
 public:
  /// The distributions must be in `sys.path` order, and must outlive this object.
  explicit Modules(const std::vector<Distribution>& distributions);

  /// Returns the files that may implement the module, such as a source file and its compiled form, or builds for
  /// several Python versions. Only the first `sys.path` directory that has any counts, because it shadows the others.
  [[nodiscard]] std::vector<InstalledFile> find(const std::string& module) const;
  /// Returns the file that a Python with this ABI tag would import for the module.
  [[nodiscard]] std::optional<InstalledFile> imported_for(const std::string& module, const std::string& abi) const;
  /// Whether any module has this name as a parent package.
  [[nodiscard]] bool is_package(const std::string& module) const;
  /// Whether the module is top-level, or has only namespace packages above it. Users import such modules directly.
  [[nodiscard]] bool is_outermost(const std::string& module) const;
  /// Returns a distribution's outermost modules, excluding tests.
  [[nodiscard]] Strings outermost_of(const Distribution& distribution) const;

  /// Maps each module name that importing `roots` imports unconditionally to a root that imports it. The module need
  /// not exist. If `within` is given, only that distribution's sources are followed. If `workers` is given, the sources
  /// are read in parallel.
  [[nodiscard]] std::map<std::string, std::string> certain_imports(const Strings& roots,
                                                                   const Distribution* within = nullptr,
                                                                   Workers* workers = nullptr) const;

  /// Returns the import statements that run unconditionally when the source file is imported.
  [[nodiscard]] const std::vector<python::Import>& unconditional_imports_in(const tree::FilePtr& source) const;

  /// Returns what importing a distribution's outermost packages always does, based on its own sources only.
  [[nodiscard]] OnImport on_import(const Distribution& distribution, const gpu::Catalogue& catalogue) const;
  /// Whether most of a distribution's modules cannot be imported without this one.
  [[nodiscard]] bool is_needed_by_most(const std::string& module, const Distribution& distribution) const;

 private:
  [[nodiscard]] bool is_hidden(const std::string& module, const Distribution& distribution) const;

  /// Maps each module to the sources in one distribution that cannot be imported without it.
  struct Importers {
    std::multimap<std::string, std::string> by_module;
    std::size_t sources = 0;
  };

  void read_certain_in(const std::vector<InstalledFile>& sources, Workers& workers) const;
  [[nodiscard]] const Importers& importers_in(const Distribution& distribution) const;

  std::multimap<std::string, InstalledFile> files_;
  mutable std::map<const Distribution*, Importers> importers_;
  mutable std::map<tree::FilePtr, std::vector<python::Import>> certain_in_;
};

bool is_python_source(const tree::File& file);
/// Returns the modules that a statement in the file at `path` may import, excluding their parent packages.
Strings modules_named(const python::Import& import, const std::string& path);

}  // namespace wheelfix::resolve
