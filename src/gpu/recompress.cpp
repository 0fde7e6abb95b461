#include "wheelfix/gpu/rewriting.hpp"

#define ZSTD_STATIC_LINKING_ONLY  // for ZSTD_getCParams
#include <fcntl.h>
#include <zstd.h>

#include "gpu/containers.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/scratch.hpp"
#include "wheelfix/io/transaction.hpp"

namespace wheelfix::gpu {
namespace {

/// Smaller images are not cached, because compressing them is faster than saving them.
constexpr std::uint64_t kSmallestCached = 16 * kKiB;

Bytes compress(ByteView code, int level) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  // By default, the high levels use up to 700 MB for their tables on each worker.
  const ZSTD_compressionParameters defaults = ZSTD_getCParams(level, code.size(), 0);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_chainLog, static_cast<int>(std::min(defaults.chainLog, 21U)));
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_hashLog, static_cast<int>(std::min(defaults.hashLog, 19U)));
  // Most of this buffer is never touched, and so uses no memory. A vector would zero all of it.
  const std::size_t capacity = ZSTD_compressBound(code.size());
  const auto frame = std::make_unique_for_overwrite<std::uint8_t[]>(capacity);  // NOLINT(*-avoid-c-arrays)
  const std::size_t size = ZSTD_compress2(context.get(), frame.get(), capacity, code.data(), code.size());
  if (ZSTD_isError(size) != 0) throw input_error("cannot compress GPU code with zstd: {}", ZSTD_getErrorName(size));
  return {frame.get(), frame.get() + size};
}

bool unpacks_to(ByteView frame, ByteView code) {
  Bytes again(code.size());
  return ZSTD_findFrameCompressedSize(frame.data(), frame.size()) == frame.size() &&
         ZSTD_decompress(again.data(), again.size(), frame.data(), frame.size()) == code.size() &&
         std::ranges::equal(again, code);
}

std::string cache_path(const FrameCache& cache, ByteView code, int level) {
  if (cache.directory.empty() || code.size() < kSmallestCached) return "";
  Hasher hash;
  hash.update(code);
  return fmt::format("{}/v1/{}-zstd{}-{}.zst", cache.directory, hex(hash.finish()), ZSTD_versionString(), level);
}

std::optional<Bytes> cached_frame(const std::string& path, ByteView code) {
  try {
    const OpenFilePtr file = OpenFile::open(path);
    Bytes frame = file->read({0, std::min<std::uint64_t>(file->size(), ZSTD_compressBound(code.size()))});
    return unpacks_to(frame, code) ? std::optional(std::move(frame)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void save_frame(const std::string& path, std::uint32_t mode, ByteView frame, Findings& findings) {
  try {
    make_directories(directory_of(path));
    Output output(path, mode);
    output.write(frame);
    commit_alone(std::move(output));
  } catch (const Error& error) {
    findings.push_back(warning(Rule::cache, fmt::format("cannot update the cache: {}", error.what()),
                               "pass `--cache` a writable directory that has free space"));
  }
}

struct Recompressed {
  Bytes image;
  Findings findings{};
};

Recompressed recompress_image(const Bytes& image, int level, const FrameCache& cache) {
  const Bytes code = unpack_image(image);
  const std::string path = cache_path(cache, code, level);
  if (const std::optional<Bytes> frame = path.empty() ? std::nullopt : cached_frame(path, code)) {
    if (!cache.read_only) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // record the time of last use
    return {with_zstd_payload(image, *frame, code.size())};
  }
  const Bytes frame = compress(code, level);
  if (!unpacks_to(frame, code))
    throw internal_error("verification failed: recompressed GPU code does not decompress to the original");
  Recompressed result{with_zstd_payload(image, frame, code.size())};
  if (!path.empty() && !cache.read_only) save_frame(path, cache.mode, frame, result.findings);
  return result;
}

/// Recompresses the images, and returns the new bytes of those that shrink, keyed by offset.
std::map<std::uint64_t, Content> recompress_all(const Content& content, const std::vector<Range>& images, int level,
                                                const FrameCache& cache, Workers& workers, Findings& findings) {
  // Seeking backwards in a zip entry is slow, so the images are read in order by whichever worker is free.
  const auto reader = content.open();
  std::mutex mutex;
  std::size_t next = 0;
  Scratch scratch;
  Budget budget(content);
  std::map<std::uint64_t, Content> smaller;
  workers.for_each(images.size(), [&](std::size_t) {
    std::unique_lock lock(mutex);
    const Range range = images[next++];
    limits::kDeviceImage.enforce(range.size);
    const Bytes image = reader->read(range);
    budget.count_unpacked(unpacked_size(image));
    lock.unlock();
    const Recompressed result = recompress_image(image, level, cache);
    lock.lock();
    if (findings.empty()) findings = result.findings;
    workers.progress().advance(range.size);
    if (result.image.size() >= range.size) return;
    scratch.append(result.image);
    smaller[range.offset] = scratch.since(scratch.size() - result.image.size());
  });
  return smaller;
}

}  // namespace

bool can_recompress(const Container& container, const DeviceImage& image) {
  return container.prunable && !container.hip && image.arch.code != Code::lto &&
         (image.codec == Codec::plain || image.codec == Codec::lz4);
}

Rewritten recompress(const Rewritten& file, int level, const FrameCache& cache, Workers& workers, Findings& findings) {
  std::vector<Range> candidates;
  std::uint64_t total = 0;
  for (const Container& container : file.code.containers) {
    for (const DeviceImage& image : container.images) {
      if (!can_recompress(container, image)) continue;
      candidates.push_back(image.range);
      total += image.range.size;
    }
  }
  if (candidates.empty()) return file;
  workers.progress().begin("zstd", total);
  Findings cache_findings;
  const auto smaller = recompress_all(file.content, candidates, level, cache, workers, cache_findings);
  extend(findings, cache_findings);
  workers.progress().begin("plan");

  Patches patches(file.content);
  DeviceCode code = file.code;
  for (Container& container : code.containers) {
    std::vector<ReplacedImage> images;
    bool changes = false;
    for (const DeviceImage& image : container.images) {
      ReplacedImage& replacement = images.emplace_back(ReplacedImage{image});
      if (!smaller.contains(image.range.offset)) continue;
      replacement.bytes = smaller.at(image.range.offset);
      replacement.image.codec = Codec::zstd;
      changes = true;
    }
    if (changes) container = rewrite_fatbin(container, images, patches);
  }
  return {std::move(patches).apply(), std::move(code)};
}

}  // namespace wheelfix::gpu
