// The fields of Python's core metadata, as data/metadata.toml lists them.
#pragma once

#include "wheelfix/wheel/headers.hpp"

namespace wheelfix::wheel {

struct MetadataField {
  std::string name;           ///< in its usual letter case
  std::string first_version;  ///< the Metadata-Version that introduced it
  bool is_single = false;     ///< it may appear only once
};

/// Returns the known values of Metadata-Version, oldest first.
const Strings& metadata_versions();
const std::vector<MetadataField>& metadata_fields();
/// Looks up a field in any letter case. Returns null if it is unknown.
const MetadataField* find_metadata_field(std::string_view name);

/// Raises Metadata-Version to at least `first`. PyPI rejects a field that is newer than the declared version.
void require_metadata_version(Headers& metadata, const std::string& first);

}  // namespace wheelfix::wheel
