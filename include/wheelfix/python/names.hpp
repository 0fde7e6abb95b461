// What Python makes of a file's name.
#pragma once

#include <optional>

#include "wheelfix/io/text.hpp"

namespace wheelfix::python {

/// A file name as Python takes it apart: `ext.cpython-312-x86_64-linux-gnu.so`, `ext.abi3.so` or `ext.so`.
struct ExtensionName {
  std::string stem;
  std::string abi{};  ///< as in a wheel's tags: "cp312", "cp313t", "abi3", "abi3t", or "" if any Python tries it
  std::string triplet{};

  static std::optional<ExtensionName> parse(const std::string& path);
  [[nodiscard]] bool is_for_one_release() const { return abi.starts_with("cp"); }
  /// Whether the CPython of this ABI tag, such as "cp312" or "cp315t", tries the name on the right machine.
  [[nodiscard]] bool is_sought_by(const std::string& python) const;
};

/// Whether the CPython of this ABI tag calls a module's `PyModExport_` function.
bool calls_export_hook(const std::string& python);

/// Whether a file is named as an extension module and not as a library: `lib.abi3.so` and `_C.so`, but not `libz.so`.
bool is_named_as_extension(const std::string& path);
/// The name that an extension module's init function ends with: its own, or for `__init__.so` its package's.
std::string init_name_of(const std::string& path);

/// "a.b" for `a/b.py`, `a/b.abi3.so` and `a/b/__init__.py`, given from a directory of `sys.path`. "" if Python cannot
/// import the file.
std::string module_name_of(const std::string& path);
bool is_package_file(const std::string& path);
/// The full name of a module that the file at `path` imports. "" if that would lie above the top.
std::string absolute_name(const std::string& module, const std::string& path);
/// "a" for "a.b", and "" for "a".
std::string parent_of(const std::string& module);

/// Whether a file lies in a directory called `test` or `tests`. One called `testing` is for users to import.
bool is_test(const std::string& path);

/// Whether it is byte code that Python has cached, and would make again.
bool is_bytecode(const std::string& path);

}  // namespace wheelfix::python
