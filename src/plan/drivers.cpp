#include "wheelfix/plan/drivers.hpp"

#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::plan {
namespace {

bool has_code_to_recompress(const gpu::DeviceCode& code) {
  return std::ranges::any_of(code.containers, [](const gpu::Container& container) {
    return std::ranges::any_of(container.images,
                               [&](const auto& image) { return gpu::can_recompress(container, image); });
  });
}

bool lacks_zstd(const std::string& driver) {
  return driver.empty() || gpu::is_older_driver(driver, gpu::driver_for_zstd().version);
}

/// On the GPU that asks least, among those that it will still serve. "" if nothing shows.
std::string oldest_driver_of(const tree::FilePtr& file, const resolve::DeviceFile& device, const Edits& step,
                             const Context& context) {
  const auto oldest_for = [&](const gpu::Archs& gpus) {
    return resolve::driver_needs({file}, {device}, gpus, context.catalogue)[file->name()].version;
  };
  const auto serves_old_gpu = [&](const gpu::Arch& gpu) {
    return device.code.serves(gpu) && lacks_zstd(oldest_for({gpu}));
  };
  const gpu::Archs& kept = step.keep_arch.gpus;
  const bool is_pruned = std::ranges::any_of(kept, [&](const gpu::Arch& gpu) { return device.code.serves(gpu); });
  return oldest_for(is_pruned && std::ranges::none_of(kept, serves_old_gpu) ? kept : gpu::Archs{});
}

}  // namespace

Findings require_driver_for_zstd(const std::vector<tree::FilePtr>& files, const Edits& step, const Context& context) {
  if (!step.recompress || !lacks_zstd(step.driver)) return {};
  std::map<std::string, Strings> by_driver;
  for (const resolve::DeviceFile& device :
       resolve::read_device_files(files, context.workers, gpu::Search::usual_sections)) {
    if (!has_code_to_recompress(device.code)) continue;
    const std::string driver =
        oldest_driver_of(*std::ranges::find(files, device.name, &tree::File::name), device, step, context);
    if (lacks_zstd(driver)) by_driver[driver.empty() ? "an older one" : driver].push_back(device.name);
  }
  const std::string needed = gpu::driver_for_zstd().version;
  Findings findings;
  for (const auto& [driver, names] : by_driver) {
    const std::string message = fmt::format("`--recompress` raises the oldest NVIDIA driver from {} to {}, for {}",
                                            driver, needed, listed(names, 3));
    findings.push_back(warning(Rule::driver_version, message).about(names));
  }
  if (findings.empty() || step.force) return findings;
  for (Finding& it : findings) it.severity = Severity::error;
  throw refused("{}", findings.front().message)
      .with_hint(fmt::format("pass `--driver {}` if no user has an older one", needed))
      .with_findings(findings);
}

}  // namespace wheelfix::plan
