// From one wheel to a wheel for each GPU.
#pragma once

#include "wheelfix/plan/plan.hpp"
#include "wheelfix/wheel/variant.hpp"

namespace wheelfix::variants {

struct Options {
  gpu::Archs gpus{};  ///< by default, those that the wheel has machine code for
  bool modify_vendor = false;
};

struct VariantSpec {
  wheel::Variant variant;
  gpu::Archs supported;  ///< all the GPUs that an installer will send to it
  Strings files;         ///< those that have code for any of them
};

/// The same wheel, with its files that have device code inflated into a scratch file. Each variant reads those again.
tree::Tree with_device_files_loaded(const tree::Tree& wheel, const plan::Context& context);

/// Refuses a wheel that has nothing to prune.
std::vector<VariantSpec> design_variants(const tree::Tree& wheel, const Options& options, const plan::Context& context);

plan::Plan plan_variant(const tree::Tree& wheel, const VariantSpec& spec, const Options& options,
                        const plan::Context& context);

}  // namespace wheelfix::variants
