// The wheel's CycloneDX bill of materials, which has one component for each bundled library.
#pragma once

#include <map>

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::provenance {

constexpr std::string_view kSbomMember = "sboms/wheelfix.cdx.json";

struct SbomEntry {
  std::string member;
  std::string name;  ///< the package's, or without one the library's
  std::string version{};
  std::string purl{};
  /// The licence texts that were added for it, as members. Unknown if the bill does not record them.
  std::optional<Strings> licences{};
};

/// Those of an earlier run, if any.
std::vector<SbomEntry> read_sbom(const tree::Tree& wheel);
std::string sbom_text(const wheel::Package& package, const std::vector<SbomEntry>& entries);

/// A package URL in its canonical form.
std::string purl(std::string_view type, std::string_view name, std::string_view version,
                 const std::map<std::string, std::string>& qualifiers = {});

}  // namespace wheelfix::provenance
