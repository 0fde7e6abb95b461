// What an `import` statement would find in an installation, and what that would import in its turn.
#pragma once

#include <map>
#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/distribution.hpp"

namespace wheelfix::resolve {

struct OnImport {
  std::set<std::string> modules;
  std::set<std::string> libraries;  ///< the file names that it opens by a path
  Strings library_globs;            ///< the libraries that the catalogue says it loads
  Strings versions_asked;

  /// Whether the import runs or loads the file, given its path in site-packages.
  [[nodiscard]] bool loads(const std::string& path) const;
};

class Modules {
 public:
  /// The distributions are in the order of `sys.path`, and must outlive this.
  explicit Modules(const std::vector<Distribution>& distributions);

  /// The files that may be the module: a source and a build of it, or builds for several Pythons. They are those of
  /// the first site that has any, which hides the others.
  [[nodiscard]] std::vector<InstalledFile> find(const std::string& module) const;
  /// The one of those that a Python with this ABI tag takes.
  [[nodiscard]] std::optional<InstalledFile> taken_for(const std::string& module, const std::string& abi) const;
  /// Whether some module lies below this name.
  [[nodiscard]] bool is_package(const std::string& module) const;
  /// Whether users import it by itself: nothing above it is more than a namespace.
  [[nodiscard]] bool is_outermost(const std::string& module) const;
  /// Those of a distribution, without its tests.
  [[nodiscard]] Strings outermost_of(const Distribution& distribution) const;

  /// Each name that importing the `roots` is certain to import, with a root that does, whether or not such a module
  /// exists. With `within`, only that distribution's sources are followed. Any `workers` share the reading.
  [[nodiscard]] std::map<std::string, std::string> certain_imports(const Strings& roots,
                                                                   const Distribution* within = nullptr,
                                                                   Workers* workers = nullptr) const;

  /// The statements of a source that importing it is certain to run.
  [[nodiscard]] const std::vector<python::Import>& certain_in(const tree::FilePtr& source) const;

  /// What importing a distribution's outermost packages is certain to do, as far as its own sources show.
  [[nodiscard]] OnImport on_import(const Distribution& distribution, const gpu::Catalogue& catalogue) const;
  /// Whether most of a distribution's modules cannot be imported without this one.
  [[nodiscard]] bool is_needed_by_most(const std::string& module, const Distribution& distribution) const;

 private:
  [[nodiscard]] bool is_hidden(const std::string& module, const Distribution& distribution) const;

  /// For each module, the sources of one distribution that cannot be imported without it.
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
/// The modules that a statement in the file at `path` may import, without their parents.
Strings modules_named(const python::Import& import, const std::string& path);

}  // namespace wheelfix::resolve
