// Wheel variants, following version 0.2.0 of the PEP 850 draft as uv reads it. No other code depends on the format.
#pragma once

#include <map>

#include "wheelfix/wheel/names.hpp"

namespace wheelfix::wheel {

/// The name of a wheel's variant metadata file, in its dist-info directory.
constexpr std::string_view kVariantMember = "variant.json";

struct Variant {
  std::string label;
  /// The values of each feature, by namespace.
  std::map<std::string, std::map<std::string, Strings>> properties{};
  /// False if the variant needs NVIDIA's provider plugin and its file does not declare it. uv skips such a variant.
  bool names_provider = true;

  /// Creates a variant for the given SM numbers, such as 90. `oldest_cuda` is the CUDA version that the driver must
  /// support, or "".
  static Variant for_gpus(const std::vector<unsigned>& gpus, const std::string& oldest_cuda);

  /// Returns the declared NVIDIA architectures in CMake's notation, such as "90-real".
  [[nodiscard]] Strings gpus() const;
  [[nodiscard]] std::string oldest_cuda() const;
  /// Returns one string for each property value, such as "nvidia :: sm_arch :: 90_real".
  [[nodiscard]] Strings claims() const;
};

/// Parses a wheel's `variant.json` or an index's `*-variants.json`. Throws if the text is neither.
std::vector<Variant> parse_variants(std::string_view text);
/// Adds a variant to the text of either file, and returns the result. Empty text starts a new file.
std::string with_variant(std::string_view text, const Variant& variant);
/// Removes the variant with this label from the text of an index's file, and returns the result.
std::string without_variant(std::string_view text, const std::string& label);

/// Chooses the variant's label in an index's file. Another wheel of the release may already use the preferred label for
/// different properties, or a different label for the same properties.
std::string label_in(std::string_view text, const Variant& variant);

/// Returns the name of the index's variants file, which is published next to the wheels of a release.
std::string variants_file_name(const FileName& wheel);

}  // namespace wheelfix::wheel
