// A program or library at a place where a loader might open it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

enum class Origin : std::uint8_t {
  own,            ///< a file of the tree at hand
  neighbour,      ///< a file of another wheel or installed distribution
  promised,       ///< known only from the catalogue, as part of a required distribution; it has no symbols
  build_machine,  ///< any other file of this machine
};

struct Library {
  Origin origin;
  std::string location;  ///< once installed, or on this machine
  std::string name;      ///< for messages: as in its tree, or the path by which it was found
  tree::FilePtr file;    ///< has no facts if it is not a sound ELF file
  std::string distribution{};
  std::optional<tree::Tree> home{};  ///< a neighbour's tree

  [[nodiscard]] bool is_own() const { return origin == Origin::own; }
  [[nodiscard]] bool is_sound() const { return file->facts() != nullptr; }
  [[nodiscard]] std::string file_name() const { return base_name(location); }
  [[nodiscard]] std::string directory() const { return directory_of(location); }
  [[nodiscard]] const elf::Facts& facts() const { return *file->facts(); }
  [[nodiscard]] const elf::Linkage& linkage() const { return facts().linkage; }
  /// Whether Python can import it: it defines the function that its name calls for.
  [[nodiscard]] bool is_extension_module() const;
};
using LibraryPtr = std::shared_ptr<const Library>;

/// A file that exists only in our minds, with this linkage and no symbols.
tree::FilePtr stand_in(const std::string& name, const elf::Linkage& linkage);

/// Replaces `$ORIGIN` and `${ORIGIN}` with a directory.
std::string expand_origin(const std::string& text, const std::string& directory);
bool is_origin_relative(std::string_view entry);
/// Whether a file is one of a toolkit's stand-ins for linking, which does nothing when it is called.
bool is_stub(const std::string& path);

}  // namespace wheelfix::resolve
