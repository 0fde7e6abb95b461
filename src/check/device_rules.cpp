#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::check {

void check_gpu_arch(const Subject& subject, Report& report) {
  if (subject.options.gpus.empty()) return;
  std::vector<tree::FilePtr> own = subject.tree().elf_files();
  std::erase_if(
      own, [&](const auto& it) { return subject.catalogue.vendor(gpu::unhashed(base_name(it->name()))) != nullptr; });
  const std::vector<resolve::DeviceFile> files = resolve::read_device_files(own, subject.workers);
  Strings present;
  for (const auto& [name, code] : files) {
    for (const auto& [arch, bytes] : code.bytes_by_arch(false)) add_once(present, arch.name());
    if (code.unrecognised)
      report.warning(name, "some of its device code has an unknown layout, and was not judged",
                     "compare with `cuobjdump --list-elf`");
  }
  for (const gpu::Arch& gpu : subject.options.gpus) {
    const std::string hint = fmt::format("add {} to the build's architectures", gpu.name());
    if (std::ranges::none_of(files, [&](const auto& it) { return it.code.serves(gpu); })) {
      report.error("",
                   fmt::format("no device code serves `{}`; the project's files have {}", gpu.name(),
                               present.empty() ? "none" : join(present, ", ")),
                   hint);
      continue;
    }
    for (const auto& [name, code] : files) {
      const auto loaded = std::ranges::count(code.containers, false, &gpu::Container::relocatable);
      const auto lacking =
          std::ranges::count_if(code.containers, [&](const auto& it) { return !it.relocatable && !it.serves(gpu); });
      if (lacking != 0)
        report.warning(name,
                       fmt::format("{} of its {} have no code for `{}`", lacking,
                                   counted(static_cast<std::size_t>(loaded), "container"), gpu.name()),
                       hint + ", unless those kernels are for other GPUs only");
    }
  }
}

}  // namespace wheelfix::check
