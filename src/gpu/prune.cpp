#include "wheelfix/gpu/prune.hpp"

#include <set>

#include "wheelfix/gpu/choice.hpp"
#include "wheelfix/gpu/containers.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::gpu {
namespace {

using Choice = std::set<const DeviceImage*>;

Choice choose(const Container& container, const ArchList& wanted) {
  const std::vector<bool> needed = images_to_keep(container, wanted);
  Choice kept;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) kept.insert(&container.images[i]);
  }
  // An empty container is not known to register.
  if (kept.empty())
    kept.insert(&*std::ranges::min_element(container.images, {}, [](const auto& it) { return it.range.size; }));
  return kept;
}

Bytes as_u64(std::uint64_t value) {
  Bytes bytes(8);
  store(bytes, 0, 8, value);
  return bytes;
}

void prune_fatbin(const Container& container, const Choice& kept, Patches& patches) {
  const std::uint64_t start = container.range.offset + kFatbinHeaderSize;
  std::uint64_t end = start;
  for (const DeviceImage* image : kept) patches.copy(std::exchange(end, end + image->range.size), image->range);
  patches.write(start - 8, as_u64(end - start));
  patches.zero({end, container.range.end() - end});
}

/// A bundle gives offsets, so its images stay where they are and only its listing closes up.
void prune_bundle(Reader& reader, const Container& container, const Choice& kept, Patches& patches) {
  const std::uint64_t start = container.range.offset + kBundleMagic.size();
  std::uint64_t count = load(reader.read({start, 8}), 0, 8);
  std::uint64_t listing_end = start + 8;
  for (std::uint64_t i = 0; i < count; ++i) listing_end += 24 + load(reader.read({listing_end + 16, 8}), 0, 8);
  std::uint64_t from = start + 8;
  std::uint64_t to = from;
  const auto keep_up_to = [&](std::uint64_t end) {
    patches.copy(std::exchange(to, to + end - from), {from, end - from});
  };
  for (const DeviceImage& image : container.images) {
    if (kept.contains(&image)) continue;
    keep_up_to(image.listing.offset);
    from = image.listing.end();
    patches.zero(image.range);
    --count;
  }
  keep_up_to(listing_end);
  patches.zero({to, listing_end - to});
  patches.write(start, as_u64(count));
}

}  // namespace

Content prune(const Content& content, const DeviceCode& code, const ArchList& wanted) {
  const auto reader = content.open();
  Patches patches(content);
  for (const Container& container : code.containers) {
    const Choice kept = choose(container, wanted);
    if (!container.prunable || kept.size() == container.images.size()) continue;
    if (container.hip) {
      prune_bundle(*reader, container, kept, patches);
    } else {
      prune_fatbin(container, kept, patches);
    }
  }
  Content pruned = std::move(patches).apply();
  const DeviceCode after = read_device_code(pruned);
  for (const Arch& gpu : wanted.gpus) {
    const auto still = [&](const Container& was, const Container& is) { return is.serves(gpu) || !was.serves(gpu); };
    if (!std::ranges::equal(code.containers, after.containers, still))
      throw internal_fault(fmt::format("the pruned file did not read back with its code for `{}`", gpu.name()));
  }
  return pruned;
}

}  // namespace wheelfix::gpu
