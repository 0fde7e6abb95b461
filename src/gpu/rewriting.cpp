#include "wheelfix/gpu/rewriting.hpp"

#include "gpu/containers.hpp"
#include "gpu/uses.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::gpu {
namespace {

bool is_same(const Container& expected, const Container& read) {
  // A HIP bundle does not store its size, so it appears smaller once its last image is removed.
  if (expected.range.offset != read.range.offset || (!expected.hip && expected.range.size != read.range.size))
    return false;
  return std::ranges::equal(expected.images, read.images, [&](const DeviceImage& one, const DeviceImage& other) {
    return one.arch == other.arch && one.codec == other.codec && (expected.hip || one.range == other.range);
  });
}

}  // namespace

Rewritten start_rewriting(const Content& content, DeviceCode code) {
  std::erase_if(code.containers, [](const Container& container) { return container.among_data; });
  mark_referenced_containers(content, code);
  return {content, std::move(code)};
}

void require_reads_back(const Rewritten& file) {
  const DeviceCode read = read_device_code(file.content, Search::usual_sections);
  if (read.unrecognised != file.code.unrecognised ||
      !std::ranges::equal(file.code.containers, read.containers, is_same))
    throw internal_error("verification failed: the rewritten file does not contain the expected GPU code");
}

Container rewrite_fatbin(const Container& container, const std::vector<ReplacedImage>& images, Patches& patches) {
  Container rewritten = container;
  rewritten.images.clear();
  const std::uint64_t start = container.range.offset + kFatbinHeaderSize;
  std::uint64_t end = start;
  for (const auto& [image, bytes] : images) {
    DeviceImage& placed = rewritten.images.emplace_back(image);
    placed.range = {end, bytes ? bytes->size() : image.range.size};
    if (bytes) {
      patches.write(end, *bytes);
    } else {
      patches.copy(end, image.range);
    }
    end = placed.range.end();
  }
  patches.write(start - 8, little_endian(end - start));
  patches.zero({end, container.range.end() - end});
  rewritten.range.size = end - container.range.offset;
  return rewritten;
}

Bytes little_endian(std::uint64_t value) {
  Bytes bytes(8);
  store(bytes, 0, 8, value);
  return bytes;
}

}  // namespace wheelfix::gpu
