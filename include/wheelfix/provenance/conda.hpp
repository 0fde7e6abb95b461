// conda's records of a prefix, read as files.
#pragma once

#include "wheelfix/provenance/provenance.hpp"

namespace wheelfix::provenance {

/// The conda package that owns a real path, if one does.
std::optional<Provenance> find_in_conda(const std::string& path);

}  // namespace wheelfix::provenance
