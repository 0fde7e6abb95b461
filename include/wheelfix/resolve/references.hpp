// Who refers to a file, how, and how surely. src/resolve/references.cpp explains it.
#pragma once

#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::resolve {

/// The more telling come first.
enum class ReferenceKind : std::uint8_t {
  needed,            ///< detail: the DT_NEEDED entry
  companion,         ///< the catalogue says that `by` dlopens it
  loaded_on_import,  ///< the catalogue says that importing `by`, a distribution, loads it
  entry_point,       ///< detail: the entry
  import,            ///< detail: if it is sure, what must be imported for the statement to run
  read,              ///< importing `by` reads it
  opened,            ///< by ctypes; the detail is as for an import
  data,              ///< the catalogue says that `by` reads it
  python_string,
  elf_string,
  directory_string,  ///< detail: the directory's name
  by_python,         ///< it is a `.pth` file, or lists entry points
  by_users,          ///< detail: the name by which they import it
  computed_import,
};

struct FileReference {
  std::string file;  ///< its name in its tree
  ReferenceKind how;
  std::string by{};
  /// Without the file, something that works now is certain to fail.
  bool is_certain = false;
  std::string detail{};

  /// Reads on from "FILE, which ": "`demo/ext.so` needs".
  [[nodiscard]] std::string text() const;
};

/// All that refers to these files, from the judged trees of an installation that may or may not have them. Sorted by
/// file, and for each the surest and most telling first.
std::vector<FileReference> find_references(const std::vector<InstalledFile>& files, const Installation& installation,
                                           const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::resolve
