// Fat binaries and HIP bundles: listed, pruned, recompressed and compacted. The input is an ELF file, or the bytes of
// one of its sections.
#include <set>

#include "../unit/support/sample_elf.hpp"
#include "gpu/containers.hpp"
#include "target.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::test {
namespace {

/// An image may state a size of up to a gibibyte, which is past what a fuzzer may allocate.
bool is_modest(const Content& content, const gpu::DeviceCode& code) {
  return std::ranges::all_of(code.containers, [&](const gpu::Container& container) {
    return std::ranges::all_of(container.images, [&](const gpu::DeviceImage& image) {
      return image.codec == gpu::Codec::other || load(content.open()->read(image.range), 56, 8) <= kMiB;
    });
  });
}

std::set<std::pair<gpu::Arch, Bytes>> images_of(const Content& content) {
  std::set<std::pair<gpu::Arch, Bytes>> images;
  for (const gpu::Container& container : gpu::read_device_code(content, gpu::Search::usual_sections).containers) {
    for (const gpu::DeviceImage& image : container.images) {
      if (container.compressed) {
        images.emplace(image.arch, Bytes{});
        continue;
      }
      require(image.range.fits(content.size()), "an image is inside its file");
      Bytes bytes = content.open()->read(image.range);
      if (image.codec != gpu::Codec::other) attempt([&] { bytes = gpu::unpack_image(bytes); });
      images.emplace(image.arch, bytes);
    }
  }
  return images;
}

}  // namespace

void fuzz(ByteView input) {
  static const std::vector kChoices{gpu::parse_arch_list({"sm_86,gfx90a"}), gpu::parse_arch_list({"9.0+PTX"})};
  static Workers workers(1);
  Bytes file(input.begin(), input.end());
  if (!as_text(input).starts_with(ELFMAG)) {
    const bool cuda = as_text(input).starts_with(gpu::kFatbinMagic);
    file = SampleElf{.extras = {{cuda ? ".nv_fatbin" : ".hip_fatbin", file}}}.build();
  }
  const Content content = content_of(file);
  const gpu::Rewritten original = gpu::start_rewriting(content, gpu::read_device_code(content));
  if (!is_modest(content, original.code)) return;
  const auto before = images_of(content);
  for (const gpu::ArchList& gpus : kChoices) {
    Findings findings;
    const gpu::Rewritten pruned = gpu::prune(original, gpus);
    require(pruned.content.size() == content.size(), "pruning alone keeps the size");
    const gpu::Rewritten closed = gpu::compact(gpu::recompress(pruned, 1, {}, workers, findings), findings);
    require(closed.content.size() <= content.size(), "no step makes a file longer");
    gpu::require_reads_back(closed);
    for (std::size_t i = 0; i < original.code.containers.size(); ++i) {
      const gpu::Container& was = original.code.containers[i];
      require(!was.named || closed.code.containers.at(i).range.size == was.range.size,
              "a referenced fatbin stays whole");
    }
    require(std::ranges::includes(before, images_of(closed.content)), "the kept images hold the code that they did");
  }
}

}  // namespace wheelfix::test
