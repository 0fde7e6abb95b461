// What a loader asks for, and what it is told.
#pragma once

#include <compare>

#include "wheelfix/resolve/library.hpp"

namespace wheelfix::resolve {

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

struct Answer {
  DependencyKind kind = DependencyKind::missing;
  LibraryPtr library{};  ///< to be loaded in turn, if there is one
  Reason reason{};
  Strings tried{};  ///< where a missing one was sought
};

}  // namespace wheelfix::resolve
