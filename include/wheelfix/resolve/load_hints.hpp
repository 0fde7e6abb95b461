// Whether there is a sign that Python code loads a library. Sources are read only when the question comes up.
#pragma once

#include <map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/distribution.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

class PythonLoadHints {
 public:
  PythonLoadHints(const std::vector<Distribution>& distributions, const gpu::Catalogue& catalogue);

  /// The sign that importing `distribution` loads the library under this name: that it, or a distribution that it
  /// imports, names the library, imports the one that supplies it, or imports one of the catalogue's finders of it.
  std::optional<Reason> that_loads(const std::string& distribution, const Library& library, const std::string& name,
                                   const Strings& finders);
  /// Whether its own Python code names the file.
  bool names(const std::string& distribution, const std::string& file) { return mentions_of(distribution).names(file); }
  /// Whether its own Python code seems to import a file by its path, as the module of this name.
  bool imports_by_path(const std::string& distribution, const std::string& module) {
    return mentions_of(distribution).names_beside_loaders.contains(module);
  }
  /// Whether its own Python code seems to start processes with the file in LD_PRELOAD.
  bool puts_in_ld_preload(const std::string& distribution, const std::string& file) {
    return mentions_of(distribution).sets_ld_preload && names(distribution, file);
  }
  /// Whether its own Python code seems to load all the libraries of a directory.
  bool loads_plugins(const std::string& distribution) { return mentions_of(distribution).loads_plugins; }
  bool imports_module(const std::string& distribution, const std::string& module) {
    return mentions_of(distribution).imports.contains(module);
  }
  bool imports(const std::string& distribution, const std::string& other);
  /// Whether it, or a distribution that it imports, loads anything with RTLD_GLOBAL.
  bool loads_globally(const std::string& distribution);

 private:
  struct DistributionCode {
    std::vector<tree::FilePtr> files;
    std::set<std::string> packages;  ///< the names by which it is imported
    bool has_libraries = false;
    std::optional<python::Mentions> text;
    Strings import_closure;
  };

  void add(const std::string& distribution, const std::string& path, const tree::FilePtr& file);
  const python::Mentions& mentions_of(const std::string& distribution);
  /// The distribution, and those with libraries that its imports lead to.
  const Strings& import_closure_of(const std::string& distribution);

  const gpu::Catalogue& catalogue_;
  std::map<std::string, DistributionCode> sources_;
  std::map<std::string, std::string> native_owners_;  ///< by package, of the distributions that have libraries
};

}  // namespace wheelfix::resolve
