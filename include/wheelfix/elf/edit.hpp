// Edits an ELF file's dynamic linking information by applying patches. Code and data never move.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "wheelfix/elf/info.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

// Conversions between EI_OSABI values and their names, as patchelf spells them.

std::string name_of_os_abi(std::uint8_t code);
/// Throws if the name is unknown.
std::uint8_t parse_os_abi(const std::string& name);

struct Changes {
  /// The linkage that the file should have. Version requirements on libraries that it no longer lists are dropped.
  Linkage linkage;
  /// Maps old library names to new ones. Version requirements are renamed to match.
  std::map<std::string, std::string> renamed{};
  /// Symbols that should lose their version.
  Strings unversioned{};
  /// The minimum alignment of a new segment.
  Word page_size = 0;
  /// Maps old dynamic symbol names to new ones.
  std::map<std::string, std::string> renamed_symbols{};
  std::optional<std::uint8_t> os_abi{};
  /// Whether to add DT_DEBUG, which lets a debugger find the dependencies of a library that is run as an executable.
  bool add_debug_tag = false;

  /// Returns true if no change is requested other than to `linkage`.
  [[nodiscard]] bool has_only_linkage() const {
    return unversioned.empty() && renamed_symbols.empty() && !os_abi && !add_debug_tag;
  }
};

struct Edited {
  Content content;
  ElfInfoPtr elf_info;
  Findings findings{};
};

/// Applies `changes`, then parses the result and throws if it differs from what was requested. Returns the original
/// content if nothing changes.
Edited edit(const Content& content, const ElfInfoPtr& elf_info, const Changes& changes);

}  // namespace wheelfix::elf
