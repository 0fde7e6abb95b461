// Looks for evidence that Python code loads a library. A distribution's sources are read on first use.
#pragma once

#include <map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/distribution.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

/// Whether the requirement pins the project that `package` is named after, as `demo-cuda` pins `demo==1.0`.
bool is_pinned_parent(const wheel::Requirement& requirement, const wheel::Package& package);

class PythonLoadHints {
 public:
  PythonLoadHints(const std::vector<Distribution>& distributions, const gpu::Catalogue& catalogue);

  /// Returns the evidence, if any, that importing `distribution` loads the library as `name`. There is evidence if the
  /// distribution, or one that it imports, mentions the name, imports the library's provider, or imports one of
  /// `finders`, the packages that the catalogue says can locate the library.
  std::optional<Reason> evidence_of_load(const std::string& distribution, const Library& library,
                                         const std::string& name, const Strings& finders);
  /// Returns a required distribution that loads `plugin` as its plugin, and has loaded the library by then. Returns ""
  /// if there is none.
  std::string parent_that_loads(const std::string& plugin, const Library& library, const std::string& name);
  /// Whether the distribution's own Python code may import a module with this last name.
  bool may_import(const std::string& distribution, const std::string& module) {
    const python::Mentions& mentions = mentions_of(distribution);
    return mentions.computes_imports || mentions.imported_names.contains(module) ||
           imports_by_path(distribution, module);
  }
  /// Whether the distribution's own Python code mentions the file name.
  bool names(const std::string& distribution, const std::string& file) { return mentions_of(distribution).names(file); }
  /// Whether the distribution's own Python code seems to import a file by its path, under this module name.
  bool imports_by_path(const std::string& distribution, const std::string& module) {
    return mentions_of(distribution).path_import_names.contains(module);
  }
  /// Whether the distribution's own Python code seems to start processes with the file in LD_PRELOAD.
  bool puts_in_ld_preload(const std::string& distribution, const std::string& file) {
    return mentions_of(distribution).sets_ld_preload && names(distribution, file);
  }
  /// Whether the distribution's own Python code seems to load all the libraries in a directory.
  bool loads_plugins(const std::string& distribution) { return mentions_of(distribution).loads_plugins; }
  bool imports_module(const std::string& distribution, const std::string& module) {
    return mentions_of(distribution).imports.contains(module);
  }
  bool imports(const std::string& distribution, const std::string& other);
  /// Whether the distribution, or one that it imports, loads anything with RTLD_GLOBAL.
  bool loads_globally(const std::string& distribution);

 private:
  struct DistributionCode {
    std::vector<tree::FilePtr> files;
    std::set<std::string> packages;     ///< the names by which it is imported
    std::set<std::string> directories;  ///< the top-level directories that it installs libraries in
    const wheel::Package* package = nullptr;
    bool has_libraries = false;
    bool has_extension_modules = false;
    std::optional<Strings> parents;
    std::optional<python::Mentions> text;
    Strings import_closure;
  };

  void add(const std::string& distribution, const std::string& path, const tree::FilePtr& file);
  const python::Mentions& mentions_of(const std::string& distribution);
  /// Returns the distribution, and the distributions with native libraries that it imports, directly or indirectly.
  const Strings& import_closure_of(const std::string& distribution);
  /// Returns the required distributions that `plugin` is a plugin of: it is pinned to them and named after them, it is
  /// installed into their packages, or they import it.
  const Strings& parents_of(const std::string& plugin);

  const gpu::Catalogue& catalogue_;
  std::map<std::string, DistributionCode> sources_;
  std::map<std::string, std::string> native_owners_;  ///< maps a package to its distribution, if that has libraries
};

}  // namespace wheelfix::resolve
