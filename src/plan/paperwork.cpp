#include "wheelfix/plan/paperwork.hpp"

#include <nlohmann/json.hpp>

#include "version.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/plan/provenance.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

using Json = nlohmann::ordered_json;

Json empty_bill(const wheel::Package& package) {
  const std::string version = package.metadata.get("Version");
  const std::string purl = fmt::format("pkg:pypi/{}@{}", package.name(), replace_all(version, "+", "%2B"));
  const Json self{
      {"type", "library"}, {"bom-ref", purl}, {"name", package.name()}, {"version", version}, {"purl", purl}};
  return {{"bomFormat", "CycloneDX"},
          {"specVersion", "1.4"},
          {"version", 1},
          {"metadata",
           {{"component", self}, {"tools", Json::array({{{"name", "wheelfix"}, {"version", WHEELFIX_VERSION}}})}}},
          {"components", Json::array()}};
}

/// The components of an earlier run stay, if their files do.
Json earlier_components(const resolve::Contents& contents, const resolve::Member* member) {
  if (member == nullptr || member->item.content.size() > limits::kMetadata.most) return Json::array();
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 8; };
  const Json bill = Json::parse(text_of(member->item.content), shallow, false);
  Json kept = Json::array();
  if (!bill.contains("components")) return kept;
  for (const Json& it : bill["components"]) {
    if (it.contains("bom-ref") && it["bom-ref"].is_string() && contents.find(it["bom-ref"]) != nullptr)
      kept.push_back(it);
  }
  return kept;
}

void add_bill(resolve::Contents& contents, const std::vector<const Part*>& parts,
              const std::vector<Provenance>& origins) {
  const std::string name = contents.package.member("sboms/wheelfix.cdx.json");
  if (parts.empty() && contents.find(name) == nullptr) return;
  Json bill = empty_bill(contents.package);
  bill["components"] = earlier_components(contents, contents.find(name));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Provenance& origin = origins[i];
    const std::string file = wheel::shown(parts[i]->location);
    Json component{{"type", "library"},
                   {"bom-ref", file},
                   {"name", origin.package.empty() ? gpu::unhashed(parts[i]->file_name()) : origin.package}};
    if (!origin.purl.empty()) component.update({{"version", origin.version}, {"purl", origin.purl}});
    component["properties"] = Json::array({{{"name", "wheelfix:file"}, {"value", file}}});
    bill["components"].push_back(component);
  }
  Json references = Json::array();
  for (const Json& component : bill["components"]) {
    references.push_back(component["bom-ref"]);
  }
  bill["dependencies"] = Json::array({{{"ref", bill["metadata"]["component"]["bom-ref"]}, {"dependsOn", references}}});
  contents.put(name, content_of(bill.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"));
}

}  // namespace

void add_paperwork(resolve::Contents& contents, const Closure& closure, const Classifier& classifier,
                   const Context& context) {
  std::vector<const Part*> parts;
  for (const Part& part : closure.parts) {
    if (part.bundled()) parts.push_back(&part);
  }

  const std::vector<Provenance> origins = trace(parts, classifier, context.catalogue);
  Strings unlicensed;
  Strings unlisted;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const gpu::VendorLibrary* vendor = context.catalogue.vendor(parts[i]->file_name());
    if (vendor != nullptr && origins[i].licences.empty()) unlicensed.push_back(parts[i]->file_name());
    if (vendor != nullptr && !vendor->redistributable) unlisted.push_back(parts[i]->file_name());
    const std::string owner = origins[i].package.empty() && vendor != nullptr ? vendor->product : origins[i].package;
    for (const auto& [file, item] : origins[i].licences) {
      const std::string directory = join(words(lower(printable(owner)), "./\\ "), "-");
      contents.put(
          contents.package.member(fmt::format("licenses/{}/{}", directory.empty() ? "bundled" : directory, file)),
          item.content);
    }
  }
  if (!unlicensed.empty())
    context.notes.push_back({"found no licence text for " + listed(unlicensed),
                             "put the vendor's licence in the toolkit's root, or in the wheel yourself"});
  if (!unlisted.empty())
    context.notes.push_back({"not listed as redistributable: " + listed(unlisted),
                             "read the vendor's licence before you publish, or `--exclude` them"});
  add_bill(contents, parts, origins);
}

}  // namespace wheelfix::plan
