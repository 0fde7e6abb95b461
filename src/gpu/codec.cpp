#include "wheelfix/gpu/codec.hpp"

#include <lz4.h>
#include <zstd.h>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::gpu {
namespace {

constexpr std::uint64_t kFullHeaderSize = 64;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
/// zlib and bzip2 from old toolkits, and the encoding of LTO images.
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
  if (codec == Codec::other) throw damaged("an image of device code has an unknown encoding");

  const ByteView packed = slice(payload, {0, load(image, 16, 4)});
  limits::kDeviceImage.enforce(std::max<std::uint64_t>(load(image, 56, 8), packed.size()));
  Bytes code(load(image, 56, 8));
  bool whole = false;
  if (codec == Codec::zstd) {
    whole = ZSTD_decompress(code.data(), code.size(), packed.data(), packed.size()) == code.size();
  } else {
    const auto size = static_cast<int>(code.size());
    const auto* from = reinterpret_cast<const char*>(packed.data());
    whole =
        LZ4_decompress_safe(from, reinterpret_cast<char*>(code.data()), static_cast<int>(packed.size()), size) == size;
  }
  if (!whole) throw damaged("an image of device code does not unpack");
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

}  // namespace wheelfix::gpu
