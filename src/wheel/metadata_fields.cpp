#include "wheelfix/wheel/metadata_fields.hpp"

#include "wheelfix/io/toml.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::wheel {

const Strings& metadata_versions() {
  static const Strings kVersions = toml_strings(parse_embedded("metadata.toml"), "versions");
  return kVersions;
}

const std::vector<MetadataField>& metadata_fields() {
  static const std::vector<MetadataField> kFields = [] {
    const toml::table file = parse_embedded("metadata.toml");
    const Strings single = toml_strings(file, "single");
    const toml::table& by_version = toml_table(file, "fields");
    std::vector<MetadataField> fields;
    for (const auto& [version, names] : by_version) {
      for (const std::string& name : toml_strings(by_version, version))
        fields.push_back({name, std::string(version.str()), contains(single, name)});
    }
    return fields;
  }();
  return kFields;
}

const MetadataField* find_metadata_field(std::string_view name) {
  const auto found =
      std::ranges::find(metadata_fields(), lower(name), [](const MetadataField& field) { return lower(field.name); });
  return found == metadata_fields().end() ? nullptr : &*found;
}

void require_metadata_version(Headers& metadata, const std::string& first) {
  if (Version::parse(metadata.get("Metadata-Version")) < Version::parse(first))
    metadata.set("Metadata-Version", {first});
}

}  // namespace wheelfix::wheel
