#include "wheelfix/check/variant.hpp"

#include "check/rules.hpp"
#include "wheelfix/check/coverage.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {
namespace {

constexpr const char* kRegenerate = "regenerate the variant by running `wheelfix variants` on the non-variant wheel";

std::string path_next_to(const wheel::Package& package, const std::string& name) {
  return package.path.substr(0, package.path.size() - base_name(package.path).size()) + name;
}

/// Returns the variants that installers choose among: those that the index lists, and that exist for the same tags.
std::vector<wheel::Variant> alternatives_to(const wheel::Package& package) {
  wheel::FileName name = package.claimed_name();
  const std::string index = path_next_to(package, wheel::variants_file_name(name));
  std::vector<wheel::Variant> listed;
  if (is_file(index)) listed = wheel::parse_variants(read_text(index));
  std::erase_if(listed, [&](const wheel::Variant& other) {
    name.variant = other.label;
    return !is_file(path_next_to(package, name.spelled()));
  });
  return listed;
}

/// Checks the index's variants file. Installers select a variant from that file alone, without opening the wheel.
void check_index(const wheel::Variant& variant, const wheel::Package& package, Report& report) {
  const std::string name = wheel::variants_file_name(package.claimed_name());
  const std::string path = path_next_to(package, name);
  if (!is_file(path)) {
    report
        .warning("", fmt::format("`{}` not found next to the wheel", name),
                 "publish the JSON file that `wheelfix variants` wrote, together with the wheels")
        .with_note("installers select a variant only if the index has that file")
        .about({name});
    return;
  }
  const std::vector<wheel::Variant> listed = with_context(name, [&] { return wheel::parse_variants(read_text(path)); });
  const auto same = std::ranges::find(listed, variant.label, &wheel::Variant::label);
  const auto add = [&](const std::string& message, const std::string& reason) {
    report.error("", message, kRegenerate).with_note(reason).about({name});
  };
  if (same == listed.end()) {
    add(fmt::format("`{}` does not list the variant label `{}`", name, variant.label),
        "no installer will select this wheel");
  } else if (same->properties != variant.properties) {
    add(fmt::format("`{}` and the wheel's `variant.json` disagree on which systems this wheel supports", name),
        fmt::format("`{}` declares {}", name, wheelfix::format_list(same->claims())));
  } else if (!same->names_provider) {
    add(fmt::format("`{}` has no `plugin-api` for the variant provider", name),
        "uv will install the non-variant wheel instead");
  }
}

void check_properties(const RuleContext& context, Report& report) {
  const std::optional<wheel::Variant> variant = variant_of(context.tree());
  const std::string label = context.package().claimed_name().variant;
  if (!variant) {
    if (!label.empty())
      report
          .error("",
                 fmt::format("the file name has the variant label `{}`, but the wheel has no `variant.json`", label),
                 kRegenerate)
          .of_kind("missing-variant-json");
    return;
  }
  if (label != variant->label) {
    report
        .error("", fmt::format("the file name does not end with the label `{}` from `variant.json`", variant->label),
               fmt::format("rename the wheel so that its name ends with `-{}.whl`", variant->label))
        .of_kind("label-mismatch");
  }
  for (const Finding& finding :
       find_unsupported_properties(*variant, context.tree(), context.devices.get(), context.catalogue))
    report.error("", finding.message, finding.hints).about(finding.subjects);
  check_index(*variant, context.package(), report);
}

}  // namespace

wheel::Variant parse_own_variant(std::string_view text) {
  const std::vector<wheel::Variant> variants = wheel::parse_variants(text);
  if (variants.size() != 1) throw input_error("expected exactly one variant, but found {}", variants.size());
  return variants.front();
}

std::optional<wheel::Variant> variant_of(const tree::Tree& wheel) {
  const tree::FilePtr file = wheel.is_wheel() ? wheel.find(wheel.package().member(wheel::kVariantMember)) : nullptr;
  if (!file) return std::nullopt;
  return with_context(file->name(), [&] {
    limits::kMetadata.enforce(file->size());
    return parse_own_variant(text_of(file->content()));
  });
}

gpu::Archs gpus_selecting(unsigned claimed) {
  gpu::Archs gpus;
  for (unsigned number = claimed; number / 10 == claimed / 10; ++number) gpus.push_back({gpu::Code::cubin, number});
  return gpus;
}

std::optional<unsigned> match_for(const wheel::Variant& variant, unsigned gpu) {
  std::optional<unsigned> best;
  for (const gpu::Arch& declared : gpu::parse_archs(variant.gpus())) {
    if (declared.number / 10 == gpu / 10 && declared.number <= gpu) best = std::max(best.value_or(0), declared.number);
  }
  return best;
}

gpu::Archs gpus_to_support(const RuleContext& context) {
  gpu::Archs gpus = context.options.gpus;
  try {
    const std::optional<wheel::Variant> variant = gpus.empty() ? std::nullopt : variant_of(context.tree());
    if (!variant || variant->gpus().empty()) return gpus;
    const std::vector<wheel::Variant> alternatives = alternatives_to(context.package());
    std::erase_if(gpus, [&](const gpu::Arch& gpu) {
      // AMD's GPUs get the non-variant wheel, and so do the future GPUs that PTX stands for.
      const auto match = gpu.code == gpu::Code::cubin ? match_for(*variant, gpu.number) : std::nullopt;
      return !match || std::ranges::any_of(alternatives, [&](const wheel::Variant& other) {
        return match_for(other, gpu.number) > match;
      });
    });
    return gpus;
  } catch (const Error&) {
    return context.options.gpus;  // `check_variant` reports the invalid file
  }
}

bool is_variant_for_newer_driver(const RuleContext& context) {
  try {
    const std::optional<wheel::Variant> variant = variant_of(context.tree());
    const std::string oldest = variant ? gpu::driver_for_cuda(variant->oldest_cuda()) : "";
    return !oldest.empty() && gpu::is_older_driver(context.options.driver, oldest);
  } catch (const Error&) {
    return false;  // `check_variant` reports the invalid file
  }
}

bool supports(const std::vector<resolve::DeviceFile>& devices, const gpu::Arch& gpu, const gpu::Catalogue& catalogue) {
  std::vector<resolve::DeviceFile> own = devices;
  std::erase_if(own, [&](const resolve::DeviceFile& file) { return catalogue.vendor(file.name) != nullptr; });
  return gpu_support_of(merge_standalone_files(own.empty() ? devices : own), gpu) >= GpuSupport::unchecked;
}

std::string oldest_cuda(const tree::Tree& wheel, const std::vector<resolve::DeviceFile>& devices,
                        const gpu::Archs& gpus, const gpu::Catalogue& catalogue) {
  return gpu::cuda_for_driver(
      resolve::oldest_driver(resolve::driver_needs(wheel.files(), devices, gpus, catalogue)).version);
}

Findings find_unsupported_properties(const wheel::Variant& variant, const tree::Tree& wheel,
                                     const std::vector<resolve::DeviceFile>& devices, const gpu::Catalogue& catalogue) {
  Findings findings;
  const auto add = [&](const std::string& message, const std::string& subject) {
    findings.push_back({Rule::variant, Severity::error, "", message, kRegenerate, {subject}});
  };
  const gpu::Archs gpus = gpu::parse_archs(variant.gpus());
  for (const gpu::Arch& gpu : gpus) {
    // A wheel with no device code compiles its kernels at run time, or gets them from its requirements.
    if (!devices.empty() && !supports(devices, gpu, catalogue))
      add(fmt::format("the variant declares `{}`, but has no code for that GPU", gpu.name()), gpu.name());
  }
  // A newer GPU always comes with a driver that supports it, so the oldest GPU determines the lower bound.
  const gpu::Archs oldest = gpus.empty() ? gpus : gpu::Archs{std::ranges::min(gpus, {}, &gpu::Arch::number)};
  const std::string cuda = oldest_cuda(wheel, devices, oldest, catalogue);
  const std::optional<wheel::Version> needed = wheel::Version::parse(cuda);
  const std::optional<wheel::Version> claimed = wheel::Version::parse(variant.oldest_cuda());
  if (needed && claimed && !wheel::satisfies_specifier(">=" + cuda, *claimed))
    add(fmt::format("the variant declares support for CUDA {} drivers, but requires CUDA {}", variant.oldest_cuda(),
                    cuda),
        cuda);
  return findings;
}

void check_variant(const RuleContext& context, Report& report) {
  try {
    check_properties(context, report);
  } catch (const Error& error) {
    report.error("", error.what(), kRegenerate).of_kind("unreadable").notes = error.notes();
  }
}

}  // namespace wheelfix::check
