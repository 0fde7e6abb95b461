// What a dynamic loader does with one root: breadth first, reusing what it has loaded, searching in its own order.
// Then come the companions that vendor libraries dlopen. Where a name leads is up to a Finder.
#pragma once

#include <unordered_map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

class Finder {
 public:
  virtual ~Finder() = default;
  virtual Resolution find(const Request& request) = 0;
  /// The names that a companion's pattern may stand for.
  virtual Strings candidates(const Request& pattern) = 0;
  /// Tells of names that are about to be sought.
  virtual void expect(const Strings& /*names*/) {}
  /// The directories of LD_LIBRARY_PATH and its like.
  [[nodiscard]] virtual SearchPath environment_path() const { return {}; }
};

struct CompanionPattern {
  std::string glob;
  Need need;
};
/// What a vendor library dlopens, for its own major version.
std::vector<CompanionPattern> companion_patterns(const Library& library, const gpu::Catalogue& catalogue);
/// Of files that match a companion's pattern, the names that would be dlopened: a file's SONAME, where that is there.
Strings names_to_open(std::vector<LibraryPtr> files);

class Loader {
 public:
  Loader(const policy::Platform& platform, const gpu::Catalogue& catalogue, Finder& finder)
      : graph_(platform), catalogue_(catalogue), finder_(finder) {}

  /// Loads a root as a new process would.
  const Load& load(const LibraryPtr& root);
  /// Loads the roots among these files: extension modules, programs, and files that no other needs or has as a
  /// companion. Files for another platform are left out.
  void load_roots(const std::vector<LibraryPtr>& files);
  [[nodiscard]] Graph finish() && { return std::move(graph_); }

 private:
  /// What is the same each time that a library is loaded.
  struct LibraryInfo {
    LibraryPtr library;
    std::vector<SearchDirectory> rpath{};
    std::vector<SearchDirectory> runpath{};
    std::vector<CompanionPattern> companions{};
    /// For each DT_NEEDED entry, and last for its filters and all that it dlopens: the ways in which that has turned
    /// out.
    std::vector<std::vector<const Dependency*>> outcomes{};
    std::unordered_map<std::string, bool> names_companion{};
  };
  class Process;

  LibraryInfo& info(const LibraryPtr& library);

  Graph graph_;
  const gpu::Catalogue& catalogue_;
  Finder& finder_;
  std::unordered_map<const Library*, LibraryInfo> infos_;
};

}  // namespace wheelfix::resolve
