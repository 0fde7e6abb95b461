// Parsers for the two container formats: CUDA fatbins and HIP offload bundles. Each is given the range from the
// container's start to the end of its section, and returns nullopt if it does not recognise a container there.
#pragma once

#include <optional>

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::gpu {

/// Returns an input error, with the standard hints, for device code that cannot be read.
Error corrupt_device_code(std::string_view message);

/// Limits the work of one pass over a file's device code. Device code is compressed inside a file that a wheel
/// compresses again, so the limit on its decompressed size is relative to the file's size in the wheel, or on disk.
class Budget {
 public:
  explicit Budget(const Content& file);

  /// Both functions throw if a limit is exceeded, so call them before doing the work.
  void count_image();
  void count_unpacked(std::uint64_t bytes);

 private:
  std::uint64_t stored_;
  std::uint64_t images_ = 0;
  std::uint64_t unpacked_ = 0;
};

// Compression of the images in a CUDA fatbin. An image is a header and a payload. The header's fields, by offset:
//
//     0  kind     4  header size     8  payload size, padded to 8     16  compressed size
//     24 version  28 architecture    40 flags                         56  unpacked size

/// Returns an image's compression format. `header` must hold at least the first 48 bytes of the image.
Codec codec_of(ByteView header);

/// Returns the decompressed size that a complete image declares.
std::uint64_t unpacked_size(ByteView image);
/// Returns the cubin or PTX in a complete image. Throws if the image is corrupt or its codec is unknown.
Bytes unpack_image(ByteView image);

/// Returns the image with its payload replaced by a zstd frame that decompresses to `unpacked` bytes.
Bytes with_zstd_payload(ByteView image, ByteView frame, std::uint64_t unpacked);

constexpr std::string_view kFatbinMagic{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};  // with version 1 and header size 16
constexpr std::uint64_t kFatbinHeaderSize = 16;
constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";

/// `budget` is shared by all the containers in a file.
std::optional<Container> read_fatbin(Reader& reader, Range available, Budget& budget);
std::optional<Container> read_offload_bundle(Reader& reader, Range available, Budget& budget);

}  // namespace wheelfix::gpu
