// The wheel's CycloneDX bill of materials, which has one component for each bundled library.
#pragma once

#include <map>

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::provenance {

constexpr std::string_view kSbomMember = "sboms/wheelfix.cdx.json";

struct SbomEntry {
  std::string member;
  std::string name;  ///< the package's name, or the library's if no package owns it
  std::string version{};
  std::string purl{};
  /// The paths in the wheel of the licence texts that were added for the library. Unset if the SBOM does not record
  /// them.
  std::optional<Strings> licences{};
};

/// Returns the entries that an earlier run wrote, if any.
std::vector<SbomEntry> read_sbom(const tree::Tree& wheel);
std::string sbom_text(const wheel::Package& package, const std::vector<SbomEntry>& entries);

/// Returns a package URL in its canonical form.
std::string purl(std::string_view type, std::string_view name, std::string_view version,
                 const std::map<std::string, std::string>& qualifiers = {});

}  // namespace wheelfix::provenance
