// Scans a Python file, without running it, for imports and string literals. It also determines which of them are
// evaluated unconditionally when the file is imported.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::python {

/// A source file larger than this is assumed to be generated data, and is not scanned.
constexpr std::uint64_t kLargestSource = 16 * kMiB;

/// `import a.b` has the module "a.b". `from ..a import b, c` has the module "..a" and two names, each of which may be a
/// module or anything else.
struct Import {
  std::string module;
  Strings names{};
  /// The import is unconditional: importing the file always runs the statement, and fails if the statement fails.
  bool is_certain = false;
};

struct Literal {
  std::string_view text;  ///< the raw text, with escapes and f-string fields unprocessed
  /// The string is part of a path that an unconditional statement passes to `ctypes.CDLL` or a similar function.
  bool is_opened = false;
  /// The string may name a file that is read on import: importing the file both evaluates the string and reads files,
  /// at the top level or in functions called from there.
  bool may_be_read = false;
};

/// A call that looks up an installed distribution, with `importlib.metadata` or `pkg_resources`.
struct MetadataLookup {
  std::string argument;     ///< the text of a string, or `__name__` or `__package__`
  bool is_certain = false;  ///< importing the file always makes the call, and fails if the call fails

  /// Returns the name that is looked up, given the file's path in site-packages.
  [[nodiscard]] std::string distribution(const std::string& path) const;
};

struct Source {
  std::vector<Import> imports;    ///< from import statements, and from `import_module` calls with a literal
  std::vector<Literal> literals;  ///< excludes docstrings; the views point into the source text
  bool computes_imports = false;  ///< imports a module whose name is computed at run time
  bool imports_by_path = false;
  bool reads_type_stub = false;    ///< makes lazy_loader read the `.pyi` file next to this one
  bool lists_modules = false;      ///< lists a directory's modules with `pkgutil`
  bool loads_globally = false;     ///< mentions RTLD_GLOBAL
  bool sets_import_flags = false;  ///< calls `sys.setdlopenflags`
  bool opens_libraries = false;    ///< calls `ctypes.CDLL` or a similar function
  bool resolves_links = false;     ///< calls `realpath` or `resolve`
  bool loads_plugins = false;      ///< lists a directory and opens libraries, or calls a `load*plugins*` function
  std::vector<MetadataLookup> metadata_lookups;
};

Source scan_source(std::string_view text);

// Heuristics that find references to libraries in a package's Python source and data files. Nothing is run.

struct Mentions {
  std::set<std::string> library_names;  ///< possible library names in strings: "libfoo", "libfoo.so.1", "foo.so"
  std::set<std::string> name_starts;    ///< prefixes of templated names: "libcudart" in "libcudart{version}"
  std::set<std::string> imports;        ///< imported modules, and their parent packages
  /// The last dotted component of everything that is imported, relative imports included.
  std::set<std::string> imported_names;
  /// Possible names of modules that are imported by path: the last dotted component of each string in the files that do
  /// such imports.
  std::set<std::string> path_import_names;
  bool computes_imports = false;  ///< imports a module whose name is computed at run time
  bool loads_globally = false;    ///< mentions RTLD_GLOBAL
  bool sets_ld_preload = false;   ///< a string contains LD_PRELOAD
  bool loads_plugins = false;     ///< the code appears to load every library in a directory

  /// Scans Python source, ignoring comments and docstrings.
  void add_source(std::string_view text);
  void add_data(std::string_view text);

  /// Returns true if the library's file name is mentioned, possibly without its version or suffix.
  [[nodiscard]] bool names(const std::string& library) const;
};

}  // namespace wheelfix::python
