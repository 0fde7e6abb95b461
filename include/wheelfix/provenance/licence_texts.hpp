// Which files are licence texts. A wheel is published, so a file comes along only on evidence: `license.key` is a
// secret.
#pragma once

#include <map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::provenance {

/// The licence texts of one library.
struct LicenceTexts {
  struct Text {
    Content content;
    std::string source;  ///< for the report, and never for the wheel
  };
  std::map<std::string, Text> texts{};  ///< by their path among the package's licences
  Strings missing{};                    ///< those that its package lists or points at, and that are not there

  /// Adds one unless it is named as a key is, or its name is taken.
  void add(const std::string& name, const Text& text);
  /// The same for a file of this machine, with the shared texts that it points at. It is passed over if a link leads it
  /// out of `root`, which is "" for the whole machine.
  void add_file(const std::string& name, const std::string& path, const std::string& root = "");
};

/// For a file of the library's own package: `LICENSE.txt`, `COPYING.LIB`, `LICENSE-MIT`.
bool is_named_as_licence(const std::string& path);

/// For a vendor's library that no package gives a licence: the texts beside it, in its toolkit's root, or in its
/// product's directory of documentation.
LicenceTexts find_nearby_licences(const std::string& path, const gpu::VendorLibrary& vendor);

}  // namespace wheelfix::provenance
