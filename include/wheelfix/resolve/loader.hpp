// Simulates the dynamic loader for one root: it loads dependencies breadth first, reuses loaded libraries, and follows
// the libc's search order. It then loads the companions, which are the libraries that vendor libraries dlopen. A Finder
// resolves each name to a file.
#pragma once

#include <unordered_map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

class Finder {
 public:
  virtual ~Finder() = default;
  virtual Resolution find(const Request& request) = 0;
  /// Returns the library names that match a companion's glob.
  virtual Strings candidates(const Request& pattern) = 0;
  /// Announces names that are about to be looked up, so that they can be prefetched.
  virtual void expect(const Strings& /*names*/) {}
  /// Returns the directories of LD_LIBRARY_PATH and similar settings.
  [[nodiscard]] virtual SearchPath environment_path() const { return {}; }
};

struct CompanionPattern {
  std::string glob;
  Need need;
};
/// Returns the globs for the libraries that a vendor library dlopens, with its own major version filled in.
std::vector<CompanionPattern> companion_patterns(const Library& library, const gpu::Catalogue& catalogue);
/// Returns the names by which `files`, the matches of a companion's glob, would be dlopened. That is a file's SONAME if
/// one of the files has that name, and otherwise its file name.
Strings names_to_open(std::vector<LibraryPtr> files);

class Loader {
 public:
  Loader(const policy::Platform& platform, const gpu::Catalogue& catalogue, Finder& finder)
      : graph_(platform), catalogue_(catalogue), finder_(finder) {}

  /// Loads a root as a new process would.
  const Load& load(const LibraryPtr& root);
  /// Loads the roots among `files`: extension modules, executables, and libraries that no other file depends on or
  /// dlopens. Files for another platform are skipped.
  void load_roots(const std::vector<LibraryPtr>& files);
  [[nodiscard]] Graph finish() && { return std::move(graph_); }

 private:
  /// The data about a library that is the same in every load.
  struct LibraryInfo {
    LibraryPtr library;
    std::vector<SearchDirectory> rpath{};
    std::vector<SearchDirectory> runpath{};
    std::vector<CompanionPattern> companions{};
    /// The outcomes seen so far, with one slot for each DT_NEEDED entry, and a last slot for filters and dlopen calls.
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
