// Decides which files are licence texts. Wheels are published, so a file is bundled only if there is evidence that it
// is one: a file such as `license.key` may be a secret.
#pragma once

#include <map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::provenance {

/// The licence texts of one library.
struct LicenceTexts {
  struct Text {
    Content content;
    std::string source;  ///< where the text came from; reported, but never written to the wheel
  };
  std::map<std::string, Text> texts{};  ///< keyed by the path within the package's licence directory
  Strings missing{};                    ///< licence files that the package refers to, but that do not exist

  /// Adds a text, unless it does not look like a licence or `name` is already in use.
  void add(const std::string& name, const Text& text);
  /// Adds a file from the build host, with the shared licence texts that it refers to. A file that resolves to a path
  /// outside `root` counts as missing. An empty `root` allows any path.
  void add_file(const std::string& name, const std::string& path, const std::string& root = "");
};

/// True for names such as `LICENSE.txt`, `COPYING.LIB` and `LICENSE-MIT`. Use this for files of the library's package.
bool is_named_as_licence(const std::string& path);

/// Searches for the licence of a vendor library whose package has none: next to the library, in its toolkit's root, and
/// in its product's documentation directory.
LicenceTexts find_nearby_licences(const std::string& path, const gpu::VendorLibrary& vendor);

}  // namespace wheelfix::provenance
