// Finds what refers to a file, how, and whether unconditionally. src/resolve/references.cpp explains the approach.
#pragma once

#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::resolve {

/// The kinds are ordered from the strongest evidence to the weakest.
enum class ReferenceKind : std::uint8_t {
  needed,            ///< detail: the DT_NEEDED entry
  companion,         ///< the catalogue says that `by` dlopens it
  loaded_on_import,  ///< the catalogue says that importing `by`, a distribution, loads it
  entry_point,       ///< detail: the entry point's name
  import,            ///< detail: if the reference is certain, the module whose import runs the statement
  read,              ///< importing `by` reads it
  opened,            ///< loaded with ctypes; detail: as for `import`
  data,              ///< the catalogue says that `by` reads it
  python_string,
  elf_string,
  directory_string,  ///< detail: the directory's name
  by_python,         ///< Python reads the file: it is a `.pth` file, or lists entry points
  by_users,          ///< users import it directly; detail: the module name
  computed_import,
};

struct FileReference {
  std::string file;  ///< the referenced file's name in its tree
  ReferenceKind how;
  std::string by{};
  /// Whether removing the file is certain to break something that works now.
  bool is_certain = false;
  std::string detail{};

  /// Returns a phrase that continues "FILE, which ", such as "`demo/ext.so` depends on".
  [[nodiscard]] std::string text() const;
};

/// Returns all references to `files` from the installation's checked trees, which need not contain those files. The
/// result is sorted by file, and then by certainty and by kind.
std::vector<FileReference> find_references(const std::vector<InstalledFile>& files, const Installation& installation,
                                           const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::resolve
