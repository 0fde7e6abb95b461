#include "wheelfix/wheel/variant.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/json.hpp"

namespace wheelfix::wheel {
namespace {

constexpr const char* kSchema = "https://variants-schema.wheelnext.dev/peps/850/v0.2.0.json";
constexpr const char* kNamespace = "nvidia";
constexpr const char* kGpus = "sm_arch";
constexpr const char* kOldestCuda = "cuda_version_lower_bound";
constexpr const char* kRegenerateHint = "regenerate the variants in an empty directory with `wheelfix variants -w DIR`";

Strings values_of(const Variant& variant, const char* feature) {
  const auto features = variant.properties.find(kNamespace);
  if (features == variant.properties.end() || !features->second.contains(feature)) return {};
  return features->second.at(feature);
}

/// Parses `text` and runs `step` on the result, converting JSON exceptions to `Error`.
auto with_json(std::string_view text, const auto& step) {
  try {
    JsonValue json = parse_json(text);
    if (json.is_null()) throw input_error("invalid JSON").with_hint(kRegenerateHint);
    return step(json);
  } catch (const JsonValue::exception& error) {
    throw input_error("invalid wheel variant metadata")
        .with_note(without_exception_id(error.what()))
        .with_hint(kRegenerateHint);
  }
}

}  // namespace

Variant Variant::for_gpus(const std::vector<unsigned>& gpus, const std::string& oldest_cuda) {
  Variant variant{fmt::format("sm{}", gpus.at(0))};
  std::map<std::string, Strings>& features = variant.properties[kNamespace];
  for (const unsigned gpu : gpus) features[kGpus].push_back(fmt::format("{}_real", gpu));
  std::ranges::sort(features[kGpus]);
  if (!oldest_cuda.empty()) features[kOldestCuda] = {oldest_cuda};
  return variant;
}

Strings Variant::gpus() const {
  Strings gpus = values_of(*this, kGpus);
  for (std::string& gpu : gpus) gpu = replace_all(gpu, "_", "-");
  return gpus;
}

std::string Variant::oldest_cuda() const {
  const Strings bounds = values_of(*this, kOldestCuda);
  return bounds.empty() ? "" : bounds.front();
}

Strings Variant::claims() const {
  Strings all;
  for (const auto& [space, features] : properties) {
    for (const auto& [feature, values] : features) {
      for (const std::string& value : values) all.push_back(join({space, feature, value}, " :: "));
    }
  }
  return all;
}

std::vector<Variant> parse_variants(std::string_view text) {
  return with_json(text, [](const JsonValue& json) {
    const bool has_provider = json.contains(JsonValue::json_pointer("/providers") / kNamespace / "plugin-api");
    std::vector<Variant> variants;
    for (const auto& [label, properties] : json.at("variants").get_ref<const JsonValue::object_t&>()) {
      Variant& variant = variants.emplace_back(Variant{label, properties.get<decltype(Variant::properties)>()});
      variant.names_provider = has_provider || !variant.properties.contains(kNamespace);
    }
    return variants;
  });
}

std::string with_variant(std::string_view text, const Variant& variant) {
  return with_json(text.empty() ? "{}" : text, [&](JsonValue& json) {
    if (const std::string schema = json.value("$schema", kSchema); schema != kSchema) {
      throw refusal_error("cannot add a variant to a file with incompatible schema `{}`", schema)
          .with_note(fmt::format("wheelfix writes schema `{}`", kSchema))
          .with_hint(kRegenerateHint);
    }
    json["$schema"] = kSchema;
    JsonValue& namespaces = json["default-priorities"]["namespace"];
    if (!contains(namespaces, kNamespace)) namespaces.push_back(kNamespace);
    JsonValue& provider = json["providers"][kNamespace];
    provider.emplace("requires", JsonValue::array({"nvidia-variant-provider"}));
    provider.emplace("plugin-api", "nvidia_variant_provider.plugin:NvidiaVariantPlugin");
    json["variants"][variant.label] = variant.properties;
    return json.dump(2) + "\n";
  });
}

std::string without_variant(std::string_view text, const std::string& label) {
  return with_json(text, [&](JsonValue& json) {
    json.at("variants").erase(label);
    return json.dump(2) + "\n";
  });
}

std::string label_in(std::string_view text, const Variant& variant) {
  const std::vector<Variant> listed = text.empty() ? std::vector<Variant>{} : parse_variants(text);
  if (const auto same = std::ranges::find(listed, variant.properties, &Variant::properties); same != listed.end()) {
    if (same->label.empty() ||
        same->label.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz_.") != std::string::npos) {
      throw input_error("invalid variant label `{}`", same->label)
          .with_note("a label must consist of lower-case letters, digits, `_` and `.`")
          .with_hint(kRegenerateHint);
    }
    return same->label;
  }
  std::string label = variant.label;
  for (int number = 2; std::ranges::count(listed, label, &Variant::label) != 0; ++number)
    label = fmt::format("{}_{}", variant.label, number);
  return label;
}

std::string variants_file_name(const FileName& wheel) {
  return fmt::format("{}-{}-variants.json", replace_all(normalise(wheel.name), "-", "_"), wheel.version);
}

}  // namespace wheelfix::wheel
