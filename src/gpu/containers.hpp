// The two formats of container. Each reader takes the bytes from the container's start to the end of its section, and
// gives nothing if they do not hold a container that it knows.
#pragma once

#include <optional>

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::gpu {

// What one pass over a file's device code may cost. Device code is compressed inside a file that a wheel compresses
// again, so what it may unpack to goes by the bytes that the file takes in its wheel, or on disk.

class Budget {
 public:
  explicit Budget(const Content& file);

  /// Both throw past the limit, so they come before the work.
  void count_image();
  void count_unpacked(std::uint64_t bytes);

 private:
  std::uint64_t stored_;
  std::uint64_t images_ = 0;
  std::uint64_t unpacked_ = 0;
};

// The compression of the images in a CUDA fat binary. An image is a header and a payload:
//
//     0  kind     4  header size     8  payload size, padded to 8     16  compressed size
//     24 version  28 architecture    40 flags                         56  unpacked size

/// `header` is at least the first 48 bytes of an image.
Codec codec_of(ByteView header);

/// How many bytes a whole image says that it unpacks to.
std::uint64_t unpacked_size(ByteView image);
/// The cubin or PTX of a whole image. Throws if it is damaged, or its codec is unknown.
Bytes unpack_image(ByteView image);

/// The image with this zstd frame, which holds `unpacked` bytes, in place of its payload.
Bytes with_zstd_payload(ByteView image, ByteView frame, std::uint64_t unpacked);

constexpr std::string_view kFatbinMagic{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};  // with version 1 and header size 16
constexpr std::uint64_t kFatbinHeaderSize = 16;
constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";

/// The budget is for the file as a whole.
std::optional<Container> read_fatbin(Reader& reader, Range available, Budget& budget);
std::optional<Container> read_offload_bundle(Reader& reader, Range available, Budget& budget);

}  // namespace wheelfix::gpu
