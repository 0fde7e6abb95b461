// A program or library that a loader might open.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

#include "wheelfix/resolve/contents.hpp"

namespace wheelfix::resolve {

enum class Origin : std::uint8_t {
  wheel,     ///< a member of the wheel at hand
  sibling,   ///< a file of another wheel or installed distribution
  promised,  ///< known only from the catalogue, as part of a required distribution; it has no symbols
  host,      ///< a file of this machine
};

struct Library {
  Origin origin;
  std::string location;  ///< once installed, or on this machine
  Member member;         ///< named as in its wheel, or by its path. Its facts are null if it is not a sound ELF file
  std::string distribution{};

  [[nodiscard]] const std::string& name() const { return member.name(); }
  [[nodiscard]] std::string file_name() const { return base_name(location); }
  [[nodiscard]] std::string directory() const { return directory_of(location); }
  [[nodiscard]] const elf::Facts& facts() const { return *member.facts; }
  [[nodiscard]] const elf::Linkage& linkage() const { return member.facts->linkage; }
};
using LibraryPtr = std::shared_ptr<const Library>;

/// Opens a file of this machine.
LibraryPtr open_library(const std::string& path);

}  // namespace wheelfix::resolve
