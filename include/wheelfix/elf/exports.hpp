// A library's definitions by name. `ElfInfo` has only their hashes, which is enough to resolve symbols.
#pragma once

#include "wheelfix/elf/info.hpp"

namespace wheelfix::elf {

struct Export {
  std::string name;
  std::string version{};
  bool is_default = true;  ///< false for an old version, which only files that ask for it get
  bool is_function = true;
  Word index = 0;  ///< in the dynamic symbol table
  /// Weak ones are instances of templates and inline functions, and absolute ones the names of versions.
  bool is_interface = true;
  bool has_type = true;  ///< false for a label in assembly that has no `.type`

  /// Whether the loader would take it for this import.
  [[nodiscard]] bool serves(const Import& import) const {
    return import.name == name && (import.version.empty() ? is_default : version.empty() || version == import.version);
  }
};

struct ExportTable {
  Strings versions{};  ///< without the one that stands for the file itself
  std::vector<Export> exports{};
};

ExportTable list_exports(const Content& content);

/// Whether a symbol means the same in every library that defines it, as C++ demands of its own.
inline bool is_cxx_symbol(std::string_view name) { return name.starts_with("_Z"); }

}  // namespace wheelfix::elf
