// Where a bundled library came from: the package that holds it, and that package's licence texts.
// Package databases are read as files. rpm's is not, so only its licence directories serve.
#pragma once

#include <vector>

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

struct Provenance {
  std::string package{};
  std::string version{};
  std::string purl{};
  std::map<std::string, zip::Item> licences{};  ///< by file name
};

/// One for each part.
std::vector<Provenance> trace(const std::vector<const Part*>& parts, const Classifier& classifier,
                              const gpu::Catalogue& catalogue);

}  // namespace wheelfix::plan
