// Splits one wheel into variant wheels, one for each GPU architecture.
#pragma once

#include "wheelfix/plan/plan.hpp"
#include "wheelfix/wheel/variant.hpp"

namespace wheelfix::variants {

struct Options {
  gpu::Archs gpus{};  ///< if empty, every architecture that the wheel has SASS for
  bool modify_vendor = false;
};

struct VariantSpec {
  wheel::Variant variant;
  gpu::Archs supported;  ///< every GPU for which an installer will select this variant
  Strings files;         ///< the files that have code for any of those GPUs
};

/// Returns the wheel with its device code libraries inflated into a scratch file, because each variant reads them
/// again.
tree::Tree with_device_files_loaded(const tree::Tree& wheel, const plan::Context& context);

/// Decides which variants to build. Throws a refusal error if the wheel has no GPU code to prune.
std::vector<VariantSpec> design_variants(const tree::Tree& wheel, const Options& options, const plan::Context& context);

plan::Plan plan_variant(const tree::Tree& wheel, const VariantSpec& spec, const Options& options,
                        const plan::Context& context);

}  // namespace wheelfix::variants
