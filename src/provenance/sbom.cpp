#include "wheelfix/provenance/sbom.hpp"

#include "version.hpp"
#include "wheelfix/io/json.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/cursor.hpp"

namespace wheelfix::provenance {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFileProperty = "wheelfix:file";
constexpr const char* kLicenceProperty = "wheelfix:licence";

SbomEntry entry_of(const JsonValue& component) {
  SbomEntry entry{json_string(component, "bom-ref"), json_string(component, "name"), json_string(component, "version"),
                  json_string(component, "purl")};
  if (!component.contains("properties")) return entry;
  Strings licences;
  for (const JsonValue& property : component["properties"]) {
    if (json_string(property, "name") == kLicenceProperty) licences.push_back(json_string(property, "value"));
  }
  if (!licences.empty()) entry.licences = licences;
  return entry;
}

Json component_for(const SbomEntry& entry) {
  Json component{{"type", "library"}, {"bom-ref", entry.member}, {"name", entry.name}};
  if (!entry.purl.empty()) component.update({{"version", entry.version}, {"purl", entry.purl}});
  component["properties"] = Json::array({{{"name", kFileProperty}, {"value", entry.member}}});
  for (const std::string& licence : entry.licences.value_or(Strings{}))
    component["properties"].push_back({{"name", kLicenceProperty}, {"value", licence}});
  return component;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const bool plain = contains(wheel::kNameLetters, letter) || letter == '~' || letter == ':';
    encoded += plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return encoded;
}

}  // namespace

std::vector<SbomEntry> read_sbom(const tree::Tree& wheel) {
  const tree::FilePtr file = wheel.find(wheel.package().member(kSbomMember));
  if (!file || file->size() > limits::kMetadata.most) return {};
  const JsonValue sbom = parse_json(text_of(file->content()));
  std::vector<SbomEntry> entries;
  if (!sbom.contains("components")) return entries;
  for (const JsonValue& component : sbom["components"]) entries.push_back(entry_of(component));
  return entries;
}

std::string sbom_text(const wheel::Package& package, const std::vector<SbomEntry>& entries) {
  const std::string version = package.metadata.get("Version");
  const std::string self = purl("pypi", package.name(), version);
  Json components = Json::array();
  Json references = Json::array();
  for (const SbomEntry& entry : entries) {
    components.push_back(component_for(entry));
    references.push_back(entry.member);
  }
  const Json wheel{
      {"type", "library"}, {"bom-ref", self}, {"name", package.name()}, {"version", version}, {"purl", self}};
  const Json tool{{"name", "wheelfix"}, {"version", WHEELFIX_VERSION}};
  const Json sbom{{"bomFormat", "CycloneDX"},
                  {"specVersion", "1.4"},
                  {"version", 1},
                  {"metadata", {{"component", wheel}, {"tools", Json::array({tool})}}},
                  {"components", components},
                  {"dependencies", Json::array({{{"ref", self}, {"dependsOn", references}}})}};
  return sbom.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string purl(std::string_view type, std::string_view name, std::string_view version,
                 const std::map<std::string, std::string>& qualifiers) {
  Strings pairs;
  for (const auto& [key, value] : qualifiers) {
    if (!value.empty()) pairs.push_back(key + "=" + percent_encoded(value));
  }
  return fmt::format("pkg:{}/{}{}{}{}{}", type, percent_encoded(name), version.empty() ? "" : "@",
                     percent_encoded(version), pairs.empty() ? "" : "?", join(pairs, "&"));
}

}  // namespace wheelfix::provenance
