// What a dynamic loader does with one root: breadth first, reusing what it has loaded, searching in its own order.
// Then come the companions that vendor libraries dlopen. Where a name leads is up to a Finder.
#pragma once

#include <optional>
#include <vector>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/library.hpp"

namespace wheelfix::resolve {

/// The classes of dependency, in the order in which they are tried.
enum class Class : std::uint8_t {
  driver,
  excluded,
  interpreter,
  linked,
  wheel,
  platform,
  host,
  vendor,
  other,
  missing
};
std::string_view name_of(Class kind);

/// Why a library is wanted: by DT_NEEDED, or by one of the catalogue's kinds of dlopen.
enum class Need : std::uint8_t { needed, companion, optional, plugin };

struct Directory {
  std::string path;
  std::string reason;
};

struct Request {
  const Library& root;
  const Library& by;
  std::string name;
  Need need;
  std::vector<Directory> directories;  ///< in the loader's order, without its cache and the system's
};

struct Answer {
  Class kind = Class::missing;
  LibraryPtr library{};  ///< to be loaded in turn, if there is one
  std::string reason{};
  Strings tried{};
};

class Finder {
 public:
  virtual ~Finder() = default;
  virtual Answer find(const Request& request) = 0;
  /// The names that a companion's pattern may stand for.
  virtual Strings candidates(const Request& pattern) = 0;
  /// Tells of names that are about to be sought.
  virtual void expect(const Strings& /*names*/) {}
  [[nodiscard]] virtual std::vector<Directory> environment_path() const { return {}; }
};

struct Node {
  LibraryPtr library;
  std::optional<std::size_t> parent;  ///< the node that first wanted it
  Need need = Need::needed;
};

struct Edge {
  std::size_t from;
  std::string name;
  Need need;
  Answer answer;
  std::optional<std::size_t> to{};
};

struct Load {
  std::vector<Node> nodes;  ///< in the order of loading, the root first
  std::vector<Edge> edges;

  [[nodiscard]] const Library& library(std::size_t node) const { return *nodes[node].library; }
  /// "libb.so <- liba.so <- ext.so".
  [[nodiscard]] std::string chain(std::size_t node) const;
  /// Every name in a DT_NEEDED entry, without the hash that a repair put in it.
  [[nodiscard]] Strings needed_names() const;
  /// The plugin through which a node was reached, if it was.
  [[nodiscard]] std::optional<std::size_t> plugin_above(std::size_t node) const;
};

Load load(const LibraryPtr& root, policy::Libc libc, const gpu::Catalogue& catalogue, Finder& finder);

/// Replaces `$ORIGIN` and `${ORIGIN}` with the library's directory.
std::string expand_origin(const std::string& text, const Library& library);
bool is_origin_relative(std::string_view entry);
/// The patterns of what a vendor library dlopens, for its own major version.
std::vector<std::pair<std::string, Need>> companion_patterns(const Library& library, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
