#include "wheelfix/variants/variants.hpp"

#include "wheelfix/check/variant.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/scratch.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::variants {

// Choosing the variants to build, and the GPUs that each must support.
//
// NVIDIA's variant provider selects the variant that declares the GPU's architecture, or else the nearest lower one in
// the same family. So with variants for 80, 86 and 90:
//
//     sm80   supports 8.0 to 8.5
//     sm86   supports 8.6 to 8.9, and so keeps any sm_89 code, and the PTX that a Jetson's 8.7 would compile
//     sm90   supports 9.0 to 9.9
//
// This works only if sm86 is installable wherever sm80 is. So all variants of a family declare the same minimum driver.

namespace {

using Devices = std::vector<resolve::DeviceFile>;

constexpr const char* kShowArchsHint = "run `wheelfix show WHEEL` to list the GPU architectures in each file";

bool is_prunable(const resolve::DeviceFile& device, const tree::Tree& wheel, bool modify_vendor,
                 const gpu::Catalogue& catalogue) {
  return wheel.find(device.name)->elf_info() &&
         (modify_vendor || !catalogue.is_vendors(device.name, wheel.package().name()));
}

std::set<unsigned> select_gpus(const Devices& all, const Devices& prunable, const Options& options,
                               const gpu::Catalogue& catalogue) {
  std::set<unsigned> numbers;
  for (const gpu::Arch& gpu : options.gpus) {
    if (gpu.code == gpu::Code::amd) {
      throw usage_error("cannot build a variant for `{}`: not an NVIDIA GPU", gpu.name())
          .with_note("installers select variants only for NVIDIA GPUs")
          .with_hint(fmt::format("remove `{}` from `--gpu-arch`", gpu.name()));
    }
    if (!check::supports(all, {gpu::Code::cubin, gpu.number}, catalogue)) {
      throw refusal_error("cannot build a variant for `sm_{}`: the wheel has no code for that GPU", gpu.number)
          .with_hint({"remove the GPU from `--gpu-arch`", kShowArchsHint});
    }
    numbers.insert(gpu.number);
  }
  if (!numbers.empty()) return numbers;
  for (const resolve::DeviceFile& device : prunable) {
    for (const gpu::Arch& arch : device.code.archs()) {
      if (arch.code == gpu::Code::cubin) numbers.insert(arch.number);
    }
  }
  std::erase_if(numbers, [&](unsigned number) { return !check::supports(all, {gpu::Code::cubin, number}, catalogue); });
  return numbers;
}

/// Returns true if the file has code for any of `gpus`. A file that does not is left unchanged.
bool supports_any(const resolve::DeviceFile& device, const gpu::Archs& gpus) {
  return std::ranges::any_of(gpus, [&](const gpu::Arch& arch) { return device.code.supports(arch); });
}

/// Returns, for each prunable image, whether a variant for `gpus` keeps it.
std::vector<bool> images_kept(const Devices& devices, const gpu::Archs& gpus) {
  std::vector<bool> kept;
  for (const resolve::DeviceFile& device : devices) {
    const bool is_pruned = supports_any(device, gpus);
    for (const gpu::Container& container : device.code.containers) {
      if (!container.prunable) continue;
      extend(kept, is_pruned ? gpu::images_to_keep(container, {gpus}) : std::vector(container.images.size(), true));
    }
  }
  return kept;
}

/// GPUs whose variants would be identical, and which therefore share one variant.
struct Group {
  std::vector<bool> kept;
  std::string oldest_cuda;
  std::vector<unsigned> declared{};
  gpu::Archs supported{};
};

std::vector<Group> group_gpus(const std::set<unsigned>& numbers, const tree::Tree& wheel, const Devices& all,
                              const Devices& prunable, const gpu::Catalogue& catalogue) {
  std::vector<Group> groups;
  for (const unsigned number : numbers) {
    gpu::Archs supported = check::gpus_selecting(number);
    if (const auto next = numbers.upper_bound(number); next != numbers.end())
      std::erase_if(supported, [&](const gpu::Arch& arch) { return arch.number >= *next; });
    gpu::Archs family;
    for (const unsigned other : numbers) {
      if (other / 10 == number / 10) family.push_back({gpu::Code::cubin, other});
    }
    Group candidate{images_kept(prunable, supported), check::oldest_cuda(wheel, all, family, catalogue)};
    auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.kept == candidate.kept && other.oldest_cuda == candidate.oldest_cuda;
    });
    if (group == groups.end()) group = groups.insert(group, std::move(candidate));
    group->declared.push_back(number);
    extend(group->supported, supported);
  }
  return groups;
}

Error nothing_to_prune(const Devices& all, const Devices& prunable, const std::set<unsigned>& numbers) {
  const auto has_cubins = [](const resolve::DeviceFile& file) {
    return std::ranges::count(file.code.archs(), gpu::Code::cubin, &gpu::Arch::code) != 0;
  };
  const auto is_in_library = [&](const resolve::DeviceFile& file) {
    return has_cubins(file) && !gpu::is_standalone_device_file(file.name);
  };
  const char* const publish_as_is = "publish the wheel as it is, without variants";
  if (std::ranges::none_of(all, is_in_library)) {
    return refusal_error("nothing to prune: no library in the wheel has compiled code (SASS) for NVIDIA GPUs")
        .with_hint(publish_as_is);
  }
  if (std::ranges::none_of(prunable, has_cubins)) {
    return refusal_error("nothing to prune: only vendor libraries have GPU code")
        .with_hint("pass `--modify-vendor` to prune them, if their licences allow that");
  }
  if (numbers.empty()) {
    return refusal_error("nothing to prune: the wheel supports none of the GPUs that its removable code was built for")
        .with_hint(kShowArchsHint);
  }
  Strings names;
  for (const unsigned number : numbers) names.push_back(fmt::format("sm_{}", number));
  return refusal_error("nothing to prune: all removable GPU code is needed for {}", format_list(names))
      .with_hint(publish_as_is);
}

}  // namespace

std::vector<VariantSpec> design_variants(const tree::Tree& wheel, const Options& options,
                                         const plan::Context& context) {
  const gpu::Catalogue& catalogue = context.catalogue;
  if (check::variant_of(wheel))
    throw refusal_error("the wheel is already a variant").with_hint("pass the original, non-variant wheel");
  const Devices all = resolve::read_device_files(wheel.files(), context.workers);
  Devices prunable = all;
  std::erase_if(prunable,
                [&](const auto& device) { return !is_prunable(device, wheel, options.modify_vendor, catalogue); });
  const std::set<unsigned> numbers = select_gpus(all, prunable, options, catalogue);
  const std::vector<Group> groups = group_gpus(numbers, wheel, all, prunable, catalogue);
  if (std::ranges::none_of(groups, [](const Group& group) { return contains(group.kept, false); }))
    throw nothing_to_prune(all, prunable, numbers);

  std::vector<VariantSpec> specs;
  for (const Group& group : groups) {
    Strings files;
    for (const resolve::DeviceFile& file : all) {
      if (supports_any(file, group.supported)) files.push_back(file.name);
    }
    specs.push_back({wheel::Variant::for_gpus(group.declared, group.oldest_cuda), group.supported, files});
  }
  return specs;
}

namespace {

bool has_device_sections(const tree::File& file) {
  const elf::Image image = elf::read_image(*file.content().open());
  return image.section_index(".nv_fatbin") || image.section_index("__nv_relfatbin");
}

/// Returns a glob that matches only `name`.
std::string as_glob(std::string name) {
  for (const std::string special : {"\\", "*", "?", "["}) name = replace_all(name, special, "\\" + special);
  return name;
}

/// Inflates a file into a scratch file. The zip member stays its original, so unchanged data is still copied in
/// compressed form.
tree::FilePtr inflate_to_scratch(const tree::FilePtr& file) {
  Scratch scratch;
  file->content().open()->stream({0, file->size()}, [&](ByteView piece) { scratch.append(piece); });
  tree::Body body = file->body();
  body.content = {file->size(), [copy = scratch.since(0)] { return copy.open(); }, file->content().original()};
  return file->with_body(std::move(body));
}

}  // namespace

tree::Tree with_device_files_loaded(const tree::Tree& wheel, const plan::Context& context) {
  std::vector<tree::FilePtr> files = wheel.elf_files();
  context.workers.for_each(files.size(), [&](std::size_t i) {
    if (has_device_sections(*files[i])) files[i] = inflate_to_scratch(files[i]);
  });
  return wheel.with(files, {});
}

plan::Plan plan_variant(const tree::Tree& wheel, const VariantSpec& spec, const Options& options,
                        const plan::Context& context) {
  plan::Edits edits;
  edits.keep_arch = {spec.supported};
  edits.modify_vendor = options.modify_vendor;
  for (const std::string& name : spec.files) edits.only.push_back(as_glob(name));
  const plan::Plan pruned = plan::apply_edits(wheel, {edits}, context).plan;
  plan::Revision metadata;
  metadata.put_text(wheel, wheel.package().member(wheel::kVariantMember), wheel::with_variant("", spec.variant));
  return plan::finish_plan(pruned.revised(metadata), {edits}, context);
}

}  // namespace wheelfix::variants
