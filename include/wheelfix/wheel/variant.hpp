// Wheel variants, in version 0.2.0 of PEP 850's draft, as uv reads it. All that wheelfix knows of the format is here.
#pragma once

#include <map>

#include "wheelfix/wheel/names.hpp"

namespace wheelfix::wheel {

/// In the dist-info directory.
constexpr std::string_view kVariantMember = "variant.json";

struct Variant {
  std::string label;
  /// The values of each feature, by namespace.
  std::map<std::string, std::map<std::string, Strings>> properties{};
  /// Whether its file says how to ask NVIDIA's provider. uv passes over a variant that needs it and does not.
  bool names_provider = true;

  /// For GPUs of these numbers, such as 90, and drivers for this version of CUDA, which may be "".
  static Variant for_gpus(const std::vector<unsigned>& gpus, const std::string& oldest_cuda);

  /// What it claims of NVIDIA's GPUs, as in CMake's lists: "90-real".
  [[nodiscard]] Strings gpus() const;
  [[nodiscard]] std::string oldest_cuda() const;
  /// "nvidia :: sm_arch :: 90_real", for each value.
  [[nodiscard]] Strings claims() const;
};

/// Those of a wheel's `variant.json`, or of an index's file. Throws if it is neither.
std::vector<Variant> parse_variants(std::string_view text);
/// The text of either file, with a variant added. An empty text starts a new file.
std::string with_variant(std::string_view text, const Variant& variant);

/// The label that a variant is to have in an index's file. Another wheel of the release may have used its own label for
/// other claims, or another for these.
std::string label_in(std::string_view text, const Variant& variant);

/// The name of the index's file, which lies beside the wheels of a release.
std::string variants_file_name(const FileName& wheel);

}  // namespace wheelfix::wheel
