// Lists a library's exported symbols by name. `ElfInfo` stores only their hashes, which is enough to resolve symbols.
#pragma once

#include "wheelfix/elf/info.hpp"

namespace wheelfix::elf {

struct Export {
  std::string name;
  std::string version{};
  bool is_default = true;  ///< false for a non-default version, which must be requested explicitly
  bool is_function = true;
  Word index = 0;  ///< position in the dynamic symbol table
  /// False for weak symbols (template instances and inline functions) and absolute symbols (version names).
  bool is_interface = true;
  bool has_type = true;  ///< false for a label in assembly that has no `.type`

  /// Returns true if the loader would bind `import` to this symbol.
  [[nodiscard]] bool supports(const Import& import) const {
    return import.name == name && (import.version.empty() ? is_default : version.empty() || version == import.version);
  }
};

struct ExportTable {
  Strings versions{};  ///< excludes the base version, which names the file itself
  std::vector<Export> exports{};
};

ExportTable list_exports(const Content& content);

/// Returns true for a mangled C++ name. The one-definition rule requires such a symbol to mean the same in every
/// library that defines it.
inline bool is_cxx_symbol(std::string_view name) { return name.starts_with("_Z"); }

}  // namespace wheelfix::elf
