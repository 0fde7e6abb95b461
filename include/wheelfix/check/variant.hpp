// What a wheel variant claims, and whether its code bears that out.
#pragma once

#include "wheelfix/io/finding.hpp"
#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/tree/tree.hpp"
#include "wheelfix/wheel/variant.hpp"

namespace wheelfix::check {

/// Nothing for a plain wheel. Throws unless its `variant.json` has just one variant.
std::optional<wheel::Variant> variant_of(const tree::Tree& wheel);

/// The GPUs that an installer may send to a variant that claims this one: the rest of its family.
gpu::Archs gpus_sent_to(unsigned claimed);

/// Whether the project's own device code serves the GPU. If it has none, the vendor's counts.
bool serves(const std::vector<resolve::DeviceFile>& devices, const gpu::Arch& gpu, const gpu::Catalogue& catalogue);

/// The oldest version of CUDA whose driver runs the files on these GPUs, or "" if nothing shows.
std::string oldest_cuda(const tree::Tree& wheel, const std::vector<resolve::DeviceFile>& devices,
                        const gpu::Archs& gpus, const gpu::Catalogue& catalogue);

/// An error for each claim that is not true.
Findings find_false_claims(const wheel::Variant& variant, const tree::Tree& wheel,
                           const std::vector<resolve::DeviceFile>& devices, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::check
