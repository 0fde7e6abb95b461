// What a Python file imports and which strings it holds, and whether each is certain to be reached when the file is
// imported. Nothing is run.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::python {

/// A larger file is generated data, and is not read.
constexpr std::uint64_t kLargestSource = 16 * kMiB;

/// `import a.b` has the module "a.b". `from ..a import b, c` has the module "..a" and two names, each of which may be a
/// module or anything else.
struct Import {
  std::string module;
  Strings names{};
  /// Importing the file runs the statement, and fails if that does.
  bool is_certain = false;
};

struct Literal {
  std::string_view text;  ///< as it is written, with its escapes and fields
  /// It is part of a path for `ctypes.CDLL` or its like, in a statement as certain as such an import.
  bool is_opened = false;
  /// Importing the file evaluates it and reads files, at the top level or in functions that are called from there.
  bool may_be_read = false;
};

struct Source {
  std::vector<Import> imports;    ///< by statements, and by `import_module` with a literal
  std::vector<Literal> literals;  ///< without docstrings. They point into the text
  bool computes_imports = false;  ///< it imports a name that it puts together
  bool imports_by_path = false;
  bool reads_type_stub = false;    ///< it has lazy_loader read the `.pyi` file next to it
  bool lists_modules = false;      ///< it asks `pkgutil` for the modules of a directory
  bool loads_globally = false;     ///< it speaks of RTLD_GLOBAL
  bool sets_import_flags = false;  ///< it changes how Python opens extension modules
  bool opens_libraries = false;    ///< with `ctypes.CDLL` or its like
  bool resolves_links = false;     ///< it asks for a real path
  bool loads_plugins = false;      ///< it lists a directory and opens libraries, or calls a `load_plugins`
  /// The distributions whose version it is certain to ask `importlib.metadata` for.
  Strings versions_asked;
};

Source scan_source(std::string_view text);

// What a package's Python source and data files say of libraries. Nothing is run, and little is parsed.

struct Mentions {
  std::set<std::string> library_names;  ///< words in strings that may name one: "libfoo", "libfoo.so.1", "foo.so"
  std::set<std::string> name_starts;    ///< what stands before a placeholder, as in "libfoo{version}"
  std::set<std::string> imports;        ///< dotted names, each with its parents
  /// The strings of files that import modules by path, without what precedes a dot. Any may be such a module's name.
  std::set<std::string> names_beside_loaders;
  bool loads_globally = false;   ///< it speaks of RTLD_GLOBAL
  bool sets_ld_preload = false;  ///< one of its strings has LD_PRELOAD
  bool loads_plugins = false;    ///< it seems to load all the libraries of a directory

  /// Comments and docstrings do not count.
  void add_source(std::string_view text);
  void add_data(std::string_view text);

  /// Whether one of the words stands for this file name, perhaps without its version or its suffix.
  [[nodiscard]] bool names(const std::string& library) const;
};

}  // namespace wheelfix::python
