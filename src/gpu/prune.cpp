#include "wheelfix/gpu/rewriting.hpp"

#include "gpu/compressed_bundle.hpp"
#include "gpu/containers.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::gpu {
namespace {

class ImageSelection {
 public:
  explicit ImageSelection(const Container& container) : images_(container.images), kept_(images_.size()) {
    keep_all([](const Arch& arch) { return arch.code == Code::lto || arch.is_unknown(); });
  }

  /// Keeps every variant of the newest machine code that runs on the GPU, or the newest PTX if there is none.
  void keep_for(const Arch& gpu) {
    if (keep_newest([&](const Arch& arch) { return arch.code != Code::ptx && arch.supports(gpu); })) return;
    keep_newest([&](const Arch& arch) { return arch.may_run_on(gpu); });
    keep_newest([&](const Arch& arch) { return arch.supports(gpu); });
  }

  /// Keeps the PTX that `ptx` names, and the newest PTX that also runs on later GPUs. Returns true if there is any of
  /// the latter.
  bool keep_ptx(const Arch& ptx) {
    keep_all([&](const Arch& arch) { return arch == ptx; });
    return keep_newest([&](const Arch& arch) { return is_portable(arch) && arch.supports(ptx); });
  }

  /// Keeps the oldest portable PTX, which supports the most GPUs. Used when all PTX is newer than the requested
  /// version.
  void keep_oldest_ptx() {
    std::optional<unsigned> oldest;
    for (const DeviceImage& image : images_) {
      if (is_portable(image.arch)) oldest = std::min(image.arch.number, oldest.value_or(image.arch.number));
    }
    keep_all([&](const Arch& arch) { return is_portable(arch) && arch.number == oldest; });
  }

  /// Keeps code for the GPU that a PTX-only request names, which may need code that only that GPU can run.
  void keep_ptx_for(const Arch& gpu) {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (kept_[i] && images_[i].arch.code == Code::cubin && images_[i].arch.supports(gpu)) return;
    }
    if (!keep_newest([&](const Arch& arch) { return arch.code == Code::ptx && arch.supports(gpu); })) keep_for(gpu);
  }

  [[nodiscard]] const std::vector<bool>& kept() const { return kept_; }

 private:
  static bool is_portable(const Arch& arch) { return arch.code == Code::ptx && arch.suffix.empty(); }

  void keep_all(const auto& predicate) {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (predicate(images_[i].arch)) kept_[i] = true;
    }
  }

  /// Keeps the newest images that match `predicate`. Returns true if any image matches.
  bool keep_newest(const auto& predicate) {
    std::optional<unsigned> newest;
    for (const DeviceImage& image : images_) {
      if (predicate(image.arch)) newest = std::max(image.arch.number, newest.value_or(0));
    }
    keep_all([&](const Arch& arch) { return predicate(arch) && arch.number == newest; });
    return newest.has_value();
  }

  const std::vector<DeviceImage>& images_;
  std::vector<bool> kept_;
};

}  // namespace

std::vector<bool> images_to_keep(const Container& container, const ArchList& wanted) {
  ImageSelection selection(container);
  for (const Arch& gpu : wanted.gpus) {
    if (gpu.code != Code::ptx) selection.keep_for(gpu);
  }
  for (const Arch& ptx : wanted.gpus) {
    if (ptx.code != Code::ptx) continue;
    if (!selection.keep_ptx(ptx)) selection.keep_oldest_ptx();
    selection.keep_ptx_for({Code::cubin, ptx.number});
  }
  for (const Arch& ptx : wanted.implied_ptx) selection.keep_ptx(ptx);
  return selection.kept();
}

namespace {

/// For each image of a container, whether it is kept.
using KeptImages = std::vector<bool>;

/// Returns the GPUs for which the driver may link the PTX of relocatable containers, because a linked container has no
/// code for them.
Archs relinked_gpus(const DeviceCode& code, Archs gpus) {
  std::erase_if(gpus, [&](const Arch& gpu) {
    const auto has_ptx = [&](const Container& container) { return container.relocatable && container.supports(gpu); };
    const auto has_no_code = [&](const Container& container) {
      return !container.relocatable && !container.images.empty() && !container.supports(gpu);
    };
    return std::ranges::none_of(code.containers, has_ptx) || std::ranges::none_of(code.containers, has_no_code);
  });
  return gpus;
}

KeptImages choose(const Container& container, const ArchList& wanted, const Archs& relinked) {
  const std::vector<DeviceImage>& images = container.images;
  KeptImages kept = images_to_keep(container, wanted);
  if (relinked.empty() || images.empty()) return kept;
  if (container.relocatable) {
    for (std::size_t i = 0; i < images.size(); ++i) {
      const auto runs_on = [&](const Arch& gpu) { return images[i].arch.supports(gpu); };
      if (images[i].arch.code == Code::ptx && std::ranges::any_of(relinked, runs_on)) kept[i] = true;
    }
  } else if (!contains(kept, true)) {
    // The driver relinks if a container has code only for other GPUs. It is not known to do so for an empty container,
    // so keep the smallest image.
    const auto smallest =
        std::ranges::min_element(images, {}, [](const DeviceImage& image) { return image.range.size; });
    kept[static_cast<std::size_t>(smallest - images.begin())] = true;
  }
  return kept;
}

Container with_only(Container container, const KeptImages& kept) {
  const std::vector<DeviceImage> all = std::exchange(container.images, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (kept[i]) container.images.push_back(all[i]);
  }
  return container;
}

Container prune_fatbin(const Container& container, const KeptImages& kept, Patches& patches) {
  std::vector<ReplacedImage> images;
  for (const DeviceImage& image : with_only(container, kept).images) images.push_back({image});
  return rewrite_fatbin(container, images, patches);
}

/// Prunes an offload bundle. Its entries hold offsets, so the kept images stay in place and only the entry table is
/// compacted.
Container prune_bundle(Reader& reader, const Container& container, const KeptImages& kept, Patches& patches) {
  const std::uint64_t start = container.range.offset + kBundleMagic.size();
  std::uint64_t count = load(reader.read({start, 8}), 0, 8);
  std::uint64_t listing_end = start + 8;
  for (std::uint64_t i = 0; i < count; ++i) listing_end += 24 + load(reader.read({listing_end + 16, 8}), 0, 8);
  std::uint64_t from = start + 8;
  std::uint64_t to = from;
  const auto keep_up_to = [&](std::uint64_t end) {
    patches.copy(std::exchange(to, to + end - from), {from, end - from});
  };
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) continue;
    const DeviceImage& image = container.images[i];
    keep_up_to(image.listing.offset);
    from = image.listing.end();
    patches.zero(image.range);
    --count;
  }
  keep_up_to(listing_end);
  patches.zero({to, listing_end - to});
  patches.write(start, little_endian(count));
  return with_only(container, kept);
}

Container prune_compressed_bundle(Reader& reader, const Container& container, const KeptImages& kept, Patches& patches,
                                  Scratch& scratch, Budget& budget) {
  Scratch unpacked;
  const auto spill = [&](ByteView piece) {
    unpacked.append(piece);
    return true;
  };
  const std::optional<CompressedHeader> header = CompressedHeader::parse(reader.read({container.range.offset, 32}));
  if (header) budget.count_unpacked(header->unpacked);
  if (!header || !unpack_bundle(reader, container.range, *header, spill))
    throw corrupt_device_code("corrupt GPU code: cannot decompress a HIP offload bundle");
  const Content plain = unpacked.since(0);
  const std::optional<Container> inner = read_offload_bundle(*plain.open(), {0, plain.size()}, budget);
  if (!inner || inner->images.size() != kept.size())
    throw corrupt_device_code("corrupt GPU code: a compressed HIP offload bundle has an invalid entry table");

  Patches pruned(plain);
  prune_bundle(*plain.open(), *inner, kept, pruned);
  const Content packed = pack_bundle(std::move(pruned).apply(), *header, scratch);
  Container result = container;
  if (packed.size() > container.range.size) {
    result.prunable = false;  // the original was compressed better, so the pruned bundle does not fit
    return result;
  }
  result.range.size = packed.size();
  patches.write(container.range.offset, packed);
  patches.zero({result.range.end(), container.range.end() - result.range.end()});
  return with_only(result, kept);
}

}  // namespace

Rewritten prune(const Rewritten& file, const ArchList& wanted) {
  const auto reader = file.content.open();
  const Archs relinked = relinked_gpus(file.code, wanted.gpus);
  Patches patches(file.content);
  Scratch scratch;
  Budget budget(file.content);
  DeviceCode code = file.code;
  for (Container& container : code.containers) {
    const KeptImages kept = choose(container, wanted, relinked);
    if (!container.prunable || !contains(kept, false)) continue;
    const Container before = container;
    if (container.compressed) {
      container = prune_compressed_bundle(*reader, before, kept, patches, scratch, budget);
    } else {
      container = container.hip ? prune_bundle(*reader, before, kept, patches) : prune_fatbin(before, kept, patches);
    }
    for (const Arch& gpu : container.relocatable ? relinked : wanted.gpus) {
      if (before.supports(gpu) && !container.supports(gpu))
        throw internal_error(fmt::format("pruning would remove the GPU code needed for `{}`", gpu.name()));
    }
  }
  return {std::move(patches).apply(), std::move(code)};
}

}  // namespace wheelfix::gpu
