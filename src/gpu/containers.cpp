#include "gpu/containers.hpp"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "gpu/compressed_bundle.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::gpu {

Error corrupt_device_code(std::string_view message) {
  return input_error("{}", message)
      .with_hint({"if the file was downloaded, download it again", "if you built the file, rebuild it"});
}

Budget::Budget(const Content& file)
    : stored_(std::max<std::uint64_t>(file.original() ? file.original()->stored_size() : file.size(), 1)) {}

void Budget::count_image() { limits::kDeviceImages.enforce(++images_); }

void Budget::count_unpacked(std::uint64_t bytes) {
  limits::kUnpacked.enforce(bytes);
  unpacked_ += bytes;
  limits::kDeviceGrowth.enforce(unpacked_ / stored_);
  limits::kUnpacked.enforce(unpacked_);
}

namespace {

constexpr std::uint64_t kFullHeaderSize = 64;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
/// The flags for zlib and bzip2, which old toolkits used, and for the encoding of LTO images.
constexpr std::uint64_t kOtherFlags = 0x1000 | 0x4000 | 0x10000;

}  // namespace

Codec codec_of(ByteView header) {
  const std::uint64_t flags = load(header, 40, 8);
  if (load(header, 4, 4) < kFullHeaderSize || (flags & kOtherFlags) != 0) return Codec::other;
  if ((flags & kZstdFlag) != 0) return (flags & kLz4Flag) == 0 ? Codec::zstd : Codec::other;
  return (flags & kLz4Flag) != 0 ? Codec::lz4 : Codec::plain;
}

std::uint64_t unpacked_size(ByteView image) { return load(image, codec_of(image) == Codec::plain ? 8 : 56, 8); }

Bytes unpack_image(ByteView image) {
  const Codec codec = codec_of(image);
  const ByteView payload = slice(image, {load(image, 4, 4), load(image, 8, 8)});
  if (codec == Codec::plain) return {payload.begin(), payload.end()};
  if (codec == Codec::other) throw input_error("cannot decompress a fatbin image: unknown compression format");

  const ByteView packed = slice(payload, {0, load(image, 16, 4)});
  limits::kDeviceImage.enforce(std::max<std::uint64_t>(load(image, 56, 8), packed.size()));
  Bytes code(load(image, 56, 8));
  bool is_complete = false;
  if (codec == Codec::zstd) {
    is_complete = ZSTD_decompress(code.data(), code.size(), packed.data(), packed.size()) == code.size();
  } else {
    const auto size = static_cast<int>(code.size());
    const auto* from = reinterpret_cast<const char*>(packed.data());
    is_complete =
        LZ4_decompress_safe(from, reinterpret_cast<char*>(code.data()), static_cast<int>(packed.size()), size) == size;
  }
  if (!is_complete) throw corrupt_device_code("corrupt GPU code: cannot decompress a fatbin image");
  return code;
}

Bytes with_zstd_payload(ByteView image, ByteView frame, std::uint64_t unpacked) {
  const ByteView header = slice(image, {0, load(image, 4, 4)});
  Bytes result(header.begin(), header.end());
  store(result, 8, 8, align_up(frame.size(), 8));
  store(result, 16, 4, frame.size());
  store(result, 40, 8, (load(header, 40, 8) & ~kLz4Flag) | kZstdFlag);
  store(result, 56, 8, unpacked);
  append(result, frame);
  result.resize(header.size() + align_up(frame.size(), 8));
  return result;
}

namespace {

constexpr std::uint64_t kImageHeaderSize = 48;
constexpr std::uint64_t kLongestId = 128;
constexpr std::uint64_t kMaxListingSize = 64 * kKiB;

constexpr std::uint64_t kConcatenatedKind = 0x100;

unsigned version_of(ByteView header) { return static_cast<unsigned>((10 * load(header, 26, 2)) + load(header, 24, 2)); }

std::optional<Arch> fatbin_arch(ByteView header) {
  static const std::map<std::uint64_t, Code> kKinds{{1, Code::ptx}, {2, Code::cubin}, {8, Code::lto}};
  const auto kind = kKinds.find(load(header, 0, 2));
  if (kind == kKinds.end()) return std::nullopt;
  const std::uint64_t flags = load(header, 40, 8);
  Arch arch{kind->second, static_cast<unsigned>(load(header, 28, 4))};
  if ((flags & 0x100000U) != 0) arch.suffix = "a";
  if ((flags & 0x200000U) != 0) arch.suffix = "f";
  return arch;
}

/// Adds the images of an entry from `nvcc --concat`, which packs several into one stream. The entry's own header is
/// followed by a count, a size, and a header for each image. Returns false if the layout or an image's kind is unknown.
bool add_concatenated(Reader& reader, Range entry, std::uint64_t header_size, Container& container, Budget& budget) {
  constexpr std::uint64_t kHeaderSize = 64;
  constexpr std::uint64_t kFirstImage = kHeaderSize + 8;
  if (header_size < kFirstImage) return false;
  const std::uint64_t count = load(reader.read({entry.offset + kHeaderSize, 4}), 0, 4);
  if (count == 0 || count > (header_size - kFirstImage) / kHeaderSize) return false;
  const std::uint64_t share = entry.size / count;
  bool is_known = true;
  for (std::uint64_t i = 0; i < count; ++i) {
    budget.count_image();
    const Bytes header = reader.read({entry.offset + kFirstImage + (i * kHeaderSize), kHeaderSize});
    const std::optional<Arch> arch = fatbin_arch(header);
    if (arch)
      container.images.push_back({*arch, {entry.offset + (i * share), share}, {}, Codec::other, version_of(header)});
    is_known = is_known && arch;
  }
  container.concatenated = true;
  return is_known;
}

/// Returns true if the image is a cubin with no code or data. Such a cubin is small, so larger ones are not read.
bool is_blank_cubin(Reader& reader, const DeviceImage& image) {
  constexpr std::uint64_t kLargest = 4 * kKiB;
  if (image.arch.code != Code::cubin || image.codec == Codec::other || image.range.size > kLargest) return false;
  const Bytes stored = reader.read(image.range);
  if (unpacked_size(stored) > kLargest) return false;
  try {
    const Bytes cubin = unpack_image(stored);
    if (!as_text(cubin).starts_with(ELFMAG)) return false;
    const std::uint64_t table = load(cubin, offsetof(Elf64_Ehdr, e_shoff), 8);
    const std::uint64_t count = load(cubin, offsetof(Elf64_Ehdr, e_shnum), 2);
    const ByteView sections = slice(cubin, {table, count * sizeof(Elf64_Shdr)});
    for (std::uint64_t at = 0; at < sections.size(); at += sizeof(Elf64_Shdr)) {
      if ((load(sections, at + offsetof(Elf64_Shdr, sh_flags), 8) & SHF_ALLOC) != 0) return false;
    }
    return count != 0;
  } catch (const Error&) {
    return false;  // listing an image does not require it to be valid
  }
}

/// Parses the entry table at the start of an offload bundle. The returned ranges are relative to the bundle's start.
std::optional<Container> read_listing(ByteView front, std::uint64_t available, Budget& budget) {
  if (front.size() < kBundleMagic.size() + 8 || !as_text(front).starts_with(kBundleMagic)) return std::nullopt;
  Container bundle{.range = {}, .hip = true};
  std::uint64_t at = kBundleMagic.size() + 8;
  std::uint64_t first_code = available;
  for (std::uint64_t left = load(front, kBundleMagic.size(), 8); left != 0; --left) {
    if (!Range{at, 24}.fits(front.size())) return std::nullopt;
    const Range code{load(front, at, 8), load(front, at + 8, 8)};
    const Range id{at + 24, load(front, at + 16, 8)};
    if (id.size > kLongestId || !id.fits(front.size()) || !code.fits(available)) return std::nullopt;
    budget.count_image();
    if (code.size != 0) {
      // Zeroing one image must not overwrite another image or the entry table.
      bundle.prunable = bundle.prunable && code.offset >= bundle.range.size;
      first_code = std::min(first_code, code.offset);
    }
    // An entry ID looks like `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    const std::string_view name = as_text(slice(front, id));
    const std::size_t processor = std::min(name.find("gfx"), name.rfind("amdgcnspirv"));
    if (processor != std::string_view::npos)
      bundle.images.push_back({amd_target(name.substr(processor)), code, {at, id.end() - at}});
    at = id.end();
    bundle.range.size = std::max({bundle.range.size, code.end(), at});
  }
  bundle.range.size = std::max(bundle.range.size, at);
  bundle.prunable = bundle.prunable && first_code >= at;
  return bundle;
}

std::optional<Container> read_compressed_bundle(Reader& reader, Range available, ByteView start, Budget& budget) {
  const std::optional<CompressedHeader> header = CompressedHeader::parse(start);
  if (!header || header->total > available.size) return std::nullopt;
  // Without a total size, the next bundle can be found only by decompressing to the end of the stream.
  const bool has_total = header->total != 0;
  budget.count_unpacked(has_total ? kMaxListingSize : std::max(header->unpacked, kMaxListingSize));
  Bytes front;
  const std::optional<std::uint64_t> measured = unpack_bundle(
      reader, {available.offset, has_total ? header->total : available.size}, *header, [&](ByteView piece) {
        if (front.size() < kMaxListingSize) append(front, piece);
        return !has_total || front.size() < kMaxListingSize;
      });
  const std::uint64_t total = has_total ? header->total : measured.value_or(0);
  const std::uint64_t unpacked = header->unpacked;
  std::optional<Container> bundle = read_listing(front, unpacked, budget);
  if (!bundle || total == 0) return std::nullopt;
  bundle->range = {available.offset, total};
  bundle->compressed = true;
  const double ratio = static_cast<double>(total) / static_cast<double>(unpacked);
  for (DeviceImage& image : bundle->images)
    image.range = {available.offset, static_cast<std::uint64_t>(static_cast<double>(image.range.size) * ratio)};
  return bundle;
}

}  // namespace

std::optional<Container> read_fatbin(Reader& reader, Range available, Budget& budget) {
  if (available.size < kFatbinHeaderSize) return std::nullopt;
  const Bytes front = reader.read({available.offset, kFatbinHeaderSize});
  if (!as_text(front).starts_with(kFatbinMagic) || load(front, 8, 8) > available.size - kFatbinHeaderSize)
    return std::nullopt;
  Container container{{available.offset, kFatbinHeaderSize + load(front, 8, 8)}};
  bool is_blank = true;
  for (std::uint64_t at = available.offset + kFatbinHeaderSize; at < container.range.end();) {
    const std::uint64_t left = container.range.end() - at;
    if (left < kImageHeaderSize) return std::nullopt;
    const Bytes header = reader.read({at, kImageHeaderSize});
    const Range payload{load(header, 4, 4), load(header, 8, 8)};
    if (payload.offset < kImageHeaderSize || !payload.fits(left)) return std::nullopt;
    if (const auto arch = fatbin_arch(header)) {
      container.images.push_back({*arch, {at, payload.end()}, {}, codec_of(header), version_of(header)});
      is_blank = is_blank && is_blank_cubin(reader, container.images.back());
    } else {
      is_blank = false;
      container.prunable = false;
      if (load(header, 0, 2) != kConcatenatedKind ||
          !add_concatenated(reader, {at, payload.end()}, payload.offset, container, budget))
        container.has_unknown_kind = true;
    }
    budget.count_image();
    at += payload.end();
  }
  container.is_blank = is_blank && !container.images.empty();
  return container;
}

std::optional<Container> read_offload_bundle(Reader& reader, Range available, Budget& budget) {
  if (available.size < 32) return std::nullopt;
  Bytes front = reader.read({available.offset, 32});
  if (as_text(front).starts_with(kCompressedBundleMagic))
    return read_compressed_bundle(reader, available, front, budget);
  // Read no further than needed: seeking backwards in a zip entry is slow.
  for (const std::uint64_t size : {4 * kKiB, kMaxListingSize}) {
    append(front, reader.read({available.offset + front.size(), std::min(available.size, size) - front.size()}));
    std::optional<Container> bundle = read_listing(front, available.size, budget);
    if (!bundle) continue;
    bundle->range.offset = available.offset;
    for (DeviceImage& image : bundle->images) {
      image.range.offset += available.offset;
      image.listing.offset += available.offset;
    }
    return bundle;
  }
  return std::nullopt;
}

}  // namespace wheelfix::gpu
