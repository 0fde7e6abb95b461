// How Python maps file names to modules.
#pragma once

#include <optional>

#include "wheelfix/io/text.hpp"

namespace wheelfix::python {

/// The parts of an extension module's file name: `ext.cpython-312-x86_64-linux-gnu.so`, `ext.abi3.so` or `ext.so`.
struct ExtensionName {
  std::string stem;
  std::string abi{};  ///< the ABI tag: "cp312", "cp313t", "abi3", "abi3t", or "" if every Python accepts the name
  std::string triplet{};

  static std::optional<ExtensionName> parse(const std::string& path);
  [[nodiscard]] bool is_version_specific() const { return abi.starts_with("cp"); }
  /// Returns true if the CPython with this ABI tag, such as "cp312" or "cp315t", looks for this name. The triplet is
  /// assumed to match the platform.
  [[nodiscard]] bool is_importable_by(const std::string& python) const;
};

/// Returns true if the CPython with this ABI tag calls a module's `PyModExport_` function.
bool calls_export_hook(const std::string& python);

/// Returns true if a file is named like an extension module rather than a library: `lib.abi3.so` and `_C.so`, but not
/// `libz.so`.
bool is_named_as_extension(const std::string& path);
/// Returns the NAME in an extension module's `PyInit_NAME`: the module's name, or the package's for `__init__.so`.
std::string init_name_of(const std::string& path);

/// Returns "a.b" for `a/b.py`, `a/b.abi3.so` and `a/b/__init__.py`, or "" if Python cannot import the file. `path` is
/// relative to a directory on `sys.path`.
std::string module_name_of(const std::string& path);
bool is_package_file(const std::string& path);
/// Resolves a module name that the file at `path` imports. Returns "" if a relative import goes beyond the top-level
/// package.
std::string absolute_name(const std::string& module, const std::string& path);
/// Returns "a" for "a.b", and "" for "a".
std::string parent_of(const std::string& module);

/// Returns true if a file is under a `test` or `tests` directory. `testing` does not count, because users import it.
bool is_test(const std::string& path);

/// Returns true for cached bytecode in `__pycache__`, which Python can regenerate.
bool is_bytecode(const std::string& path);

}  // namespace wheelfix::python
