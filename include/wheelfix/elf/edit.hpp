// Changes what a file tells the loader, as patches. Code and data never move.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "wheelfix/elf/info.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

// The names of the operating systems that an ELF header can claim, as patchelf spells them.

std::string name_of_os_abi(std::uint8_t code);
/// Throws if the name is unknown.
std::uint8_t parse_os_abi(const std::string& name);

struct Changes {
  /// The linkage that the file should have. Version needs on libraries that it no longer lists are dropped.
  Linkage linkage;
  /// Old to new names, which version needs follow.
  std::map<std::string, std::string> renamed{};
  /// Symbols that should lose their version.
  Strings unversioned{};
  /// The least alignment of a new segment.
  Word page_size = 0;
  /// Old to new names of dynamic symbols.
  std::map<std::string, std::string> renamed_symbols{};
  std::optional<std::uint8_t> os_abi{};
  /// DT_DEBUG, by which a debugger finds the libraries of a library that is run as a program.
  bool add_debug_tag = false;

  /// Whether there is nothing to do but for the linkage.
  [[nodiscard]] bool has_only_linkage() const {
    return unversioned.empty() && renamed_symbols.empty() && !os_abi && !add_debug_tag;
  }
};

struct Edited {
  Content content;
  ElfInfoPtr elf_info;
  Findings findings{};
};

/// Reads the result back, and throws unless it says what was asked. If nothing is to change, the content stays as it
/// is.
Edited edit(const Content& content, const ElfInfoPtr& elf_info, const Changes& changes);

}  // namespace wheelfix::elf
