// What the loader does with each root of an installation.
//
// Thousands of modules may load the same hundreds of libraries. So what a name leads to is kept once, as a Dependency,
// and each root's Load only points to those. Most rules need to see each dependency just once.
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

// A program or library at a place where a loader might open it.

enum class Origin : std::uint8_t {
  own,            ///< a file of the tree at hand
  neighbour,      ///< a file of another wheel or installed distribution
  promised,       ///< known only from the catalogue, as part of a required distribution; it has no symbols
  build_machine,  ///< any other file of this machine
};

struct Library {
  Origin origin;
  std::string location;  ///< once installed, or on this machine
  std::string name;      ///< for messages: as in its tree, or the path by which it was found
  tree::FilePtr file;    ///< has no facts if it is not a sound ELF file
  std::string distribution{};
  std::optional<tree::Tree> home{};  ///< a neighbour's tree

  [[nodiscard]] bool is_own() const { return origin == Origin::own; }
  [[nodiscard]] bool is_valid_elf() const { return file->elf_info() != nullptr; }
  [[nodiscard]] std::string file_name() const { return base_name(location); }
  [[nodiscard]] std::string directory() const { return directory_of(location); }
  [[nodiscard]] const elf::ElfInfo& elf_info() const { return *file->elf_info(); }
  [[nodiscard]] const elf::Linkage& linkage() const { return elf_info().linkage; }
  /// Whether Python can import it: it defines the function that its name calls for.
  [[nodiscard]] bool is_extension_module() const;
};
using LibraryPtr = std::shared_ptr<const Library>;

/// A file that exists only in our minds, with this linkage and no symbols.
tree::FilePtr stand_in(const std::string& name, const elf::Linkage& linkage);

/// Replaces `$ORIGIN` and `${ORIGIN}` with a directory.
std::string expand_origin(const std::string& text, const std::string& directory);
bool is_origin_relative(std::string_view entry);
/// Whether a file is one of a toolkit's stand-ins for linking, which does nothing when it is called.
bool is_stub(const std::string& path);

// What a loader asks for, and what it is told.

/// In the order in which `bundle` tries them.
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
/// As the manual and the JSON call it.
std::string_view name_of(DependencyKind kind);

/// Why a name leads where it does. Code goes by the `kind`, and only people read the `detail`.
struct Reason {
  enum class Kind : std::uint8_t {
    none,
    search_path,  ///< detail: the entry, and the file that has it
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
    from_option,   ///< detail: its value
    beside_owner,  ///< detail: the owner
    supplied,      ///< detail: the distribution
    left_to,       ///< detail: the distribution
    not_linked,
  };
  Kind kind = Kind::none;
  std::string detail{};

  [[nodiscard]] std::string text() const;
  bool operator==(const Reason&) const = default;
};

/// Why a library is wanted: by DT_NEEDED, or by one of the catalogue's kinds of dlopen.
enum class Need : std::uint8_t { needed, companion, optional, plugin };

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
  const SearchPath& directories;  ///< in the loader's order, without its cache and the system's
};

struct Resolution {
  DependencyKind kind = DependencyKind::missing;
  LibraryPtr library{};  ///< to be loaded in turn, if there is one
  Reason reason{};
  Strings tried{};  ///< where a missing one was sought
};

/// One way in which a library's request for a name turns out.
struct Dependency {
  LibraryPtr by;
  std::string name;
  Need need;
  Resolution resolution;  ///< with the reason of the first load in which it turned out so
  bool through_plugin;    ///< `by` was loaded as or by a plugin, so nothing fails if this does
  bool for_program;       ///< the root is a program
};

using NodeIndex = std::uint32_t;
constexpr NodeIndex kNoNode = ~NodeIndex{0};

struct Node {
  const Library* library;
  NodeIndex parent = kNoNode;  ///< the node that first wanted it
  Need need = Need::needed;
  bool through_plugin = false;
};

struct Edge {
  NodeIndex from;
  NodeIndex to;  ///< none if the library is missing, or stays outside every wheel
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
  std::vector<Node> nodes{};  ///< in the order of loading, the root first
  std::vector<Edge> edges{};

  [[nodiscard]] const Library& library(NodeIndex node) const { return *nodes[node].library; }
  /// "libb.so <- liba.so <- ext.so".
  [[nodiscard]] std::string chain(NodeIndex node) const;
  [[nodiscard]] bool lacks_library() const {
    return std::ranges::any_of(edges,
                               [](const Edge& edge) { return edge.is_missing() && edge.need() == Need::needed; });
  }
  /// The plugin through which a node was reached, or null.
  [[nodiscard]] const Library* plugin_above(NodeIndex node) const;
  /// For each node, whether `start` leads to it by edges that `follow` accepts.
  [[nodiscard]] std::vector<bool> reachable(NodeIndex start, const std::function<bool(const Edge&)>& follow) const;
};

class Graph {
 public:
  explicit Graph(policy::Platform platform = {}) : platform_(std::move(platform)) {}
  // Edges point into it, so it cannot be copied.
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque allocates
  Graph& operator=(Graph&&) = default;

  [[nodiscard]] const policy::Platform& platform() const { return platform_; }
  [[nodiscard]] const std::vector<Load>& loads() const { return loads_; }
  /// What the process has loaded before any root, and whose symbols every root sees.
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
  std::vector<std::pair<std::size_t, std::size_t>> first_edges_;  ///< of each dependency: the load, and the edge in it
  std::unordered_set<Reason, ReasonHash> reasons_;
};

}  // namespace wheelfix::resolve
