// Where a bundled library came from: the package that owns its file, and that package's licence texts.
#pragma once

#include "wheelfix/provenance/licence_texts.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::provenance {

struct Provenance {
  std::string package{};
  std::string version{};
  std::string purl{};
  LicenceTexts licences{};
};

/// Returns one entry for each library. Its package is empty if no package owns the file.
std::vector<Provenance> find_provenance(const std::vector<resolve::LibraryPtr>& libraries,
                                        const gpu::Catalogue& catalogue);

}  // namespace wheelfix::provenance
