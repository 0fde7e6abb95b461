// What a package's Python source and data files say of libraries. Nothing is run, and little is parsed.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace wheelfix::python {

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
