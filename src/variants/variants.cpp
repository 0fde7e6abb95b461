#include "wheelfix/variants/variants.hpp"

#include "wheelfix/check/variant.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/scratch.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::variants {

// Which variants to make, and which GPUs each must serve.
//
// NVIDIA's provider sends a GPU to the variant that claims it, or else to the nearest below it in its family. So with
// variants for 80, 86 and 90:
//
//     sm80   serves 8.0 to 8.5
//     sm86   serves 8.6 to 8.9, and so keeps any sm_89 code, and the PTX that a Jetson's 8.7 would compile
//     sm90   serves 9.0 to 9.9
//
// That holds only if an installer can take sm86 wherever it can take sm80. So a family shares one bound on the driver.

namespace {

using Devices = std::vector<resolve::DeviceFile>;

bool is_prunable(const resolve::DeviceFile& device, const tree::Tree& wheel, bool modify_vendor,
                 const gpu::Catalogue& catalogue) {
  return wheel.find(device.name)->elf_info() &&
         (modify_vendor || !catalogue.is_vendors(device.name, wheel.package().name()));
}

std::set<unsigned> select_gpus(const Devices& all, const Devices& prunable, const Options& options,
                               const gpu::Catalogue& catalogue) {
  std::set<unsigned> numbers;
  for (const gpu::Arch& gpu : options.gpus) {
    if (gpu.code == gpu::Code::amd)
      throw usage_error("no installer picks variants for `{}`, only for NVIDIA's GPUs", gpu.name());
    if (!check::serves(all, {gpu::Code::cubin, gpu.number}, catalogue))
      throw refusal_error("it has no code for `sm_{}`", gpu.number)
          .with_hint("`wheelfix show` lists what each file has");
    numbers.insert(gpu.number);
  }
  if (!numbers.empty()) return numbers;
  for (const resolve::DeviceFile& device : prunable) {
    for (const gpu::Arch& arch : device.code.archs()) {
      if (arch.code == gpu::Code::cubin) numbers.insert(arch.number);
    }
  }
  std::erase_if(numbers, [&](unsigned number) { return !check::serves(all, {gpu::Code::cubin, number}, catalogue); });
  return numbers;
}

/// A file that serves none of them is left as it is.
bool supports_any(const resolve::DeviceFile& device, const gpu::Archs& gpus) {
  return std::ranges::any_of(gpus, [&](const gpu::Arch& arch) { return device.code.serves(arch); });
}

/// For each image that could be pruned, whether it stays.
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

/// Variants that would be equal.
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
    gpu::Archs supported = check::gpus_sent_to(number);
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
    return has_cubins(file) && !gpu::is_loose_device_file(file.name);
  };
  const std::string start = "there is nothing to prune, since ";
  if (std::ranges::none_of(all, is_in_library))
    return refusal_error("{}none of its libraries has machine code for NVIDIA's GPUs", start);
  if (std::ranges::none_of(prunable, has_cubins)) {
    return refusal_error("{}only vendor files have code for GPUs", start)
        .with_hint("pass `--modify-vendor` to edit them, if their licences allow that");
  }
  Strings names;
  for (const unsigned number : numbers) names.push_back(fmt::format("sm_{}", number));
  return refusal_error("{}{} all the code that could go", start,
                       names.empty() ? "no GPU is served by" : format_list(names) + " would use");
}

}  // namespace

std::vector<VariantSpec> design_variants(const tree::Tree& wheel, const Options& options,
                                         const plan::Context& context) {
  const gpu::Catalogue& catalogue = context.catalogue;
  if (check::variant_of(wheel)) throw refusal_error("this is a variant already").with_hint("give the plain wheel");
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

/// The glob that matches just this name.
std::string as_glob(std::string name) {
  for (const std::string special : {"\\", "*", "?", "["}) name = replace_all(name, special, "\\" + special);
  return name;
}

/// It keeps its member as its original, so that what does not change is still copied as it was compressed.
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
  return plan::finished(pruned.revised(metadata), {edits}, context);
}

}  // namespace wheelfix::variants
