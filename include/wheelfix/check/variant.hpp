// Checks that a wheel variant's code supports the properties that the variant declares.
#pragma once

#include "wheelfix/io/finding.hpp"
#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/tree/tree.hpp"
#include "wheelfix/wheel/variant.hpp"

namespace wheelfix::check {

/// Parses a wheel's `variant.json`. Throws unless it has exactly one variant.
wheel::Variant parse_own_variant(std::string_view text);
/// Returns nothing for a non-variant wheel. Throws if `variant.json` is invalid.
std::optional<wheel::Variant> variant_of(const tree::Tree& wheel);

/// Returns the GPUs for which an installer may select a variant that declares `claimed`: that GPU and the later ones of
/// its family.
gpu::Archs gpus_selecting(unsigned claimed);

/// Returns the GPU by which the variant matches `gpu`: the highest that it declares, of the same family and not above
/// `gpu`. Of several variants, installers select the one with the highest match.
std::optional<unsigned> match_for(const wheel::Variant& variant, unsigned gpu);

/// Returns true if the project's own device code runs on the GPU. If the project has none, vendor code counts.
bool supports(const std::vector<resolve::DeviceFile>& devices, const gpu::Arch& gpu, const gpu::Catalogue& catalogue);

/// Returns the oldest CUDA version whose driver runs the files on these GPUs, or "" if it cannot be determined.
std::string oldest_cuda(const tree::Tree& wheel, const std::vector<resolve::DeviceFile>& devices,
                        const gpu::Archs& gpus, const gpu::Catalogue& catalogue);

/// Returns an error for each declared GPU or driver version that the code does not support.
Findings find_unsupported_properties(const wheel::Variant& variant, const tree::Tree& wheel,
                                     const std::vector<resolve::DeviceFile>& devices, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::check
