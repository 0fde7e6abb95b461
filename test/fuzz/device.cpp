// Fat binaries and HIP bundles, listed and pruned. The input is an ELF file, or the bytes of one of its sections.
#include <set>

#include "../unit/support/sample_elf.hpp"
#include "target.hpp"
#include "wheelfix/gpu/containers.hpp"
#include "wheelfix/gpu/prune.hpp"

namespace wheelfix::test {
namespace {

std::set<std::pair<gpu::Arch, std::string>> images_of(const Content& content) {
  const std::string bytes = text_of(content);
  std::set<std::pair<gpu::Arch, std::string>> images;
  for (const gpu::Container& container : gpu::read_device_code(content).containers) {
    for (const gpu::DeviceImage& image : container.images) {
      require(image.range.fits(content.size()), "an image lies inside its file");
      images.emplace(image.arch, bytes.substr(image.range.offset, image.range.size));
    }
  }
  return images;
}

}  // namespace

void fuzz(ByteView input) {
  static const std::vector kChoices{gpu::parse_arch_list({"sm_86,gfx90a"}), gpu::parse_arch_list({"9.0+PTX"})};
  Bytes file(input.begin(), input.end());
  if (!as_text(input).starts_with(ELFMAG)) {
    const bool cuda = as_text(input).starts_with(gpu::kFatbinMagic);
    file = SampleElf{.extras = {{cuda ? ".nv_fatbin" : ".hip_fatbin", file}}}.build();
  }
  const Content content = content_of(file);
  const gpu::DeviceCode code = gpu::read_device_code(content);
  const auto before = images_of(content);
  for (const gpu::ArchList& gpus : kChoices) {
    const Content pruned = gpu::prune(content, code, gpus);
    require(pruned.size() == content.size(), "pruning keeps the size");
    require(std::ranges::includes(before, images_of(pruned)), "pruning leaves the kept images as they were");
  }
}

}  // namespace wheelfix::test
