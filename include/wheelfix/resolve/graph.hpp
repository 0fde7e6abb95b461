// The dependency graph: what the dynamic loader loads for each root (top-level binary) of an installation.
//
// Thousands of modules may load the same hundreds of libraries. So each resolved name is stored once, as a Dependency,
// and each root's Load only points to those. Most rules need to visit each dependency just once.
#pragma once

#include <compare>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

// Executables and libraries, each at a location where the loader might open it.

enum class Origin : std::uint8_t {
  own,            ///< a file of the tree being processed
  other_package,  ///< a file of another wheel or installed distribution
  promised,       ///< a required distribution's library, known only from the catalogue; it has no symbols
  system,         ///< any other file on this system
};

struct Library {
  Origin origin;
  std::string location;  ///< its path once installed, or its path on this system
  std::string name;      ///< for messages: its name in its tree, or the path by which it was found
  tree::FilePtr file;    ///< has no ElfInfo if it is not a valid ELF file
  std::string distribution{};
  std::optional<tree::Tree> home{};  ///< the tree that contains it, for `Origin::neighbour`

  [[nodiscard]] bool is_own() const { return origin == Origin::own; }
  [[nodiscard]] bool is_valid_elf() const { return file->elf_info() != nullptr; }
  [[nodiscard]] std::string file_name() const { return base_name(location); }
  [[nodiscard]] std::string directory() const { return directory_of(location); }
  [[nodiscard]] const elf::ElfInfo& elf_info() const { return *file->elf_info(); }
  [[nodiscard]] const elf::Linkage& linkage() const { return elf_info().linkage; }
  /// Whether Python can import the library, because it defines the init function that matches its file name.
  [[nodiscard]] bool is_extension_module() const;
};
using LibraryPtr = std::shared_ptr<const Library>;

/// Creates an in-memory placeholder for an ELF file, with this linkage and no symbols.
tree::FilePtr placeholder_file(const std::string& name, const elf::Linkage& linkage);

/// Replaces `$ORIGIN` and `${ORIGIN}` with a directory.
std::string expand_origin(const std::string& text, const std::string& directory);
bool is_origin_relative(std::string_view entry);
/// Whether the path is in a `stubs` directory, where toolkits keep libraries that are only for linking against.
bool is_stub(const std::string& path);

// The loader's requests for libraries, and their resolutions.

/// Where a dependency comes from. The kinds are in the order in which `bundle` tries them.
enum class DependencyKind : std::uint8_t {
  driver,
  excluded,
  interpreter,
  linked,
  own,
  platform,
  user_provided,
  vendor,
  other,
  missing,
};
/// Returns the name that the docs and the JSON output use.
std::string_view name_of(DependencyKind kind);

/// Why a library name resolved as it did. `text()` describes it to the user.
struct Reason {
  enum class Kind : std::uint8_t {
    none,
    search_path,  ///< detail: the RPATH or RUNPATH entry, and the file that has it
    environment,  ///< detail: the variable or the flag
    named_by_path,
    loader_cache,
    system_directory,
    already_loaded,
    at_start,  ///< detail: Python, or LD_PRELOAD
    imported,  ///< detail: the distribution
    preloaded,
    named_in_python,     ///< detail: the distribution
    declared_preloaded,  ///< detail: the glob
    own_module,
    no_default_lib,
    origin_in_name,
    pinned,
    not_a_library,  ///< detail: the file at which the loader stops
    driver,
    excluded,  ///< detail: the glob
    interpreter,
    platform,
    user_provided,
    by_file_name,
    by_soname,
    from_option,     ///< detail: the value of `--from`
    next_to_loader,  ///< detail: the library that dlopens it
    supplied,        ///< detail: the distribution
    dependency_of,   ///< detail: the distribution
    not_linked,
    optional,
  };
  Kind kind = Kind::none;
  std::string detail{};

  [[nodiscard]] std::string text() const;
  bool operator==(const Reason&) const = default;
};

/// How a library is requested: by DT_NEEDED, by DT_AUXILIARY, or by one of the kinds of dlopen that the catalogue
/// describes.
enum class Need : std::uint8_t { needed, auxiliary, companion, optional, plugin };

struct SearchDirectory {
  std::string path;
  Reason reason;
};
using SearchPath = std::vector<const SearchDirectory*>;

struct Request {
  const Library& root;
  const Library& by;
  const std::string& name;
  Need need;
  const SearchPath& directories;  ///< in search order, without `ld.so.cache` and the system directories
};

struct Resolution {
  DependencyKind kind = DependencyKind::missing;
  LibraryPtr library{};  ///< the library to load, if there is one
  Reason reason{};
  Strings tried{};  ///< the places that were searched, if the library is missing
};

/// One outcome of a library's request for a name. The same request can have other outcomes under other roots.
struct Dependency {
  LibraryPtr by;
  std::string name;
  Need need;
  Resolution resolution;  ///< its reason is that of the first load that had this outcome
  bool through_plugin;    ///< `by` is a plugin or was loaded by one, so a failure here is not fatal
  bool for_program;       ///< the root is an executable
};

using NodeIndex = std::uint32_t;
constexpr NodeIndex kNoNode = ~NodeIndex{0};

struct Node {
  const Library* library;
  NodeIndex parent = kNoNode;  ///< the node that first requested it
  Need need = Need::needed;
  bool through_plugin = false;
};

struct Edge {
  NodeIndex from;
  NodeIndex to;  ///< kNoNode if the library is missing, or is external to all wheels
  const Dependency* dependency;
  const Reason* reason;

  [[nodiscard]] bool has_target() const { return to != kNoNode; }
  [[nodiscard]] const std::string& name() const { return dependency->name; }
  [[nodiscard]] Need need() const { return dependency->need; }
  [[nodiscard]] DependencyKind kind() const { return dependency->resolution.kind; }
  [[nodiscard]] bool is_missing() const { return kind() == DependencyKind::missing; }
};

struct Load {
  LibraryPtr root;
  std::vector<Node> nodes{};  ///< in load order, starting with the root
  std::vector<Edge> edges{};

  [[nodiscard]] const Library& library(NodeIndex node) const { return *nodes[node].library; }
  /// Returns the dependency chain from a node up to the root: "libb.so <- liba.so <- ext.so".
  [[nodiscard]] std::string chain(NodeIndex node) const;
  [[nodiscard]] bool has_missing_library() const {
    return std::ranges::any_of(edges,
                               [](const Edge& edge) { return edge.is_missing() && edge.need() == Need::needed; });
  }
  /// Returns the plugin through which a node was loaded, or null.
  [[nodiscard]] const Library* plugin_above(NodeIndex node) const;
  /// Returns, for each node, whether it is reachable from `start` through edges that `follow` accepts.
  [[nodiscard]] std::vector<bool> reachable(NodeIndex start, const std::function<bool(const Edge&)>& follow) const;
};

class Graph {
 public:
  explicit Graph(policy::Platform platform = {}) : platform_(std::move(platform)) {}
  // Edges point into the graph's own storage, so it cannot be copied.
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque allocates
  Graph& operator=(Graph&&) = default;

  [[nodiscard]] const policy::Platform& platform() const { return platform_; }
  [[nodiscard]] const std::vector<Load>& loads() const { return loads_; }
  /// The libraries that the process loads before any root. Their symbols are visible to every root.
  std::vector<LibraryPtr> global_libraries;

  /// Calls `visit` once for each dependency, with the first load and edge that have it.
  void for_each_dependency(const std::function<void(const Load&, const Edge&)>& visit) const;

 private:
  friend class Loader;
  struct ReasonHash {
    std::size_t operator()(const Reason& reason) const { return std::hash<std::string>{}(reason.detail); }
  };

  policy::Platform platform_;
  std::vector<Load> loads_;
  std::deque<Dependency> dependencies_;
  std::vector<std::pair<std::size_t, std::size_t>> first_edges_;  ///< each dependency's first load and edge, as indexes
  std::unordered_set<Reason, ReasonHash> reasons_;
};

}  // namespace wheelfix::resolve
