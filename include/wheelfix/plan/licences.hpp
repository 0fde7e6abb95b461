// The licence texts of bundled libraries, their `License-File` lines, and their entries in the SBOM.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::plan {

struct BundledLibrary {
  resolve::LibraryPtr source;
  std::string member;
};

/// Adds the licence texts and SBOM entries of the `bundled` libraries. Removes those of libraries that an earlier run
/// bundled and that are no longer in the wheel.
Revision revise_licences(const tree::Tree& wheel, const std::vector<BundledLibrary>& bundled,
                         const gpu::Catalogue& catalogue);

}  // namespace wheelfix::plan
