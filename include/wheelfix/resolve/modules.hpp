// What an `import` statement would find in an installation, and what that would import in its turn.
#pragma once

#include <map>
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/distribution.hpp"

namespace wheelfix::resolve {

class Modules {
 public:
  /// The distributions are in the order of `sys.path`, and must outlive this.
  explicit Modules(const std::vector<Distribution>& distributions);

  /// The files that may be the module: a source and a build of it, or builds for several Pythons. They are those of
  /// the first site that has any, which hides the others.
  [[nodiscard]] std::vector<InstalledFile> find(const std::string& module) const;
  /// Whether some module lies below this name.
  [[nodiscard]] bool is_package(const std::string& module) const;
  /// Whether users import it by itself: nothing above it is more than a namespace.
  [[nodiscard]] bool is_outermost(const std::string& module) const;
  /// Those of a distribution, without its tests.
  [[nodiscard]] Strings outermost_of(const Distribution& distribution) const;

  /// Each name that importing the `roots` is certain to import, with a root that does, whether or not such a module
  /// exists. With `within`, only that distribution's sources are followed.
  [[nodiscard]] std::map<std::string, std::string> certain_imports(const Strings& roots,
                                                                   const Distribution* within = nullptr) const;

 private:
  std::multimap<std::string, InstalledFile> files_;
};

bool is_python_source(const tree::File& file);
/// The modules that a statement in the file at `path` may import, without their parents.
Strings modules_named(const python::Import& import, const std::string& path);

}  // namespace wheelfix::resolve
