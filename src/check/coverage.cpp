#include "wheelfix/check/coverage.hpp"

namespace wheelfix::check {
namespace {

using resolve::DeviceFile;

/// Returns false for a file that has only architecture-specific code such as `sm_90a`. Such a file is an add-on for
/// those GPUs, however large it is.
bool is_for_all_gpus(const DeviceFile& file) {
  return std::ranges::any_of(file.code.archs(),
                             [](const gpu::Arch& arch) { return arch.code == gpu::Code::amd || arch.suffix.empty(); });
}

}  // namespace

Coverage::Coverage(const gpu::DeviceCode& code, const gpu::Arch& gpu) {
  // With `-rdc`, the linked fatbin has no PTX, and the driver falls back on the PTX of the relocatable fatbins.
  const bool relinkable = std::ranges::any_of(
      code.containers, [&](const auto& container) { return container.relocatable && container.supports(gpu); });
  for (const gpu::Container& container : code.containers) {
    if (container.relocatable) continue;
    std::uint64_t largest = 0;
    bool machine_code = false;
    bool uncertain = false;
    bool unknown = container.has_unknown_kind && gpu.code != gpu::Code::amd;
    for (const gpu::DeviceImage& image : container.images) {
      largest = std::max(largest, image.range.size);
      machine_code = machine_code || (image.arch.code != gpu::Code::ptx && image.arch.supports(gpu));
      uncertain = uncertain || image.arch.may_run_on(gpu);
      unknown = unknown || (gpu.code == gpu::Code::amd && container.hip && image.arch.is_unknown());
    }
    ++containers;
    weight += largest;
    if (container.supports(gpu) || relinkable) {
      supported_weight += largest;
      if (machine_code) native_weight += largest;
      if (!machine_code) ++ptx_only;
    } else if (uncertain) {
      supported_weight += largest;
      ++toolkit_dependent;
    } else {
      ++(unknown ? unchecked : unsupported);
      if (container.is_blank) ++unsupported_blank;
    }
  }
}

std::vector<DeviceFile> merge_standalone_files(const std::vector<DeviceFile>& files) {
  std::vector<DeviceFile> joined;
  std::map<std::string, std::size_t> loose;
  for (const DeviceFile& file : files) {
    if (!gpu::is_standalone_device_file(file.name) || file.code.containers.empty()) {
      joined.push_back(file);
      continue;
    }
    const auto [first, inserted] = loose.emplace(directory_of(file.name), joined.size());
    if (inserted) joined.push_back({file.name, {{gpu::Container{}}}});
    gpu::Container& all = joined[first->second].code.containers.front();
    for (const gpu::Container& container : file.code.containers) {
      extend(all.images, container.images);
      all.has_unknown_kind = all.has_unknown_kind || container.has_unknown_kind;
    }
  }
  return joined;
}

GpuSupport gpu_support_of(const std::vector<DeviceFile>& files, const gpu::Arch& gpu) {
  bool is_supported = false;
  bool has_any_code = false;
  bool has_machine_code = false;
  bool is_unknown = false;
  std::optional<Coverage> main;
  for (const DeviceFile& file : files) {
    const Coverage coverage(file.code, gpu);
    is_supported = is_supported || coverage.is_significant();
    has_any_code = has_any_code || coverage.supported_weight != 0;
    has_machine_code = has_machine_code || (coverage.is_significant() && coverage.native_weight != 0);
    is_unknown = is_unknown || coverage.unchecked != 0 || file.code.unrecognised;
    if (is_for_all_gpus(file) && (!main || coverage.weight > main->weight)) main = coverage;
  }
  if (is_supported && (has_machine_code || !main || main->is_significant())) return GpuSupport::supported;
  if (is_unknown && (!main || main->unsupported == 0)) return GpuSupport::unchecked;
  if (is_supported) return GpuSupport::helper_ptx_only;
  return has_any_code ? GpuSupport::leftovers_only : GpuSupport::none;
}

}  // namespace wheelfix::check
