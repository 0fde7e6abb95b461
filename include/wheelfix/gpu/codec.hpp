// The compression of the images in a CUDA fat binary. An image is a header and a payload:
//
//     0  kind     4  header size     8  payload size, padded to 8     16  compressed size
//     24 version  28 architecture    40 flags                         56  unpacked size
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// `header` is at least the first 48 bytes of an image.
Codec codec_of(ByteView header);

/// How many bytes a whole image says that it unpacks to.
std::uint64_t unpacked_size(ByteView image);
/// The cubin or PTX of a whole image. Throws if it is damaged, or its codec is unknown.
Bytes unpack_image(ByteView image);

/// The image with this zstd frame, which holds `unpacked` bytes, in place of its payload.
Bytes with_zstd_payload(ByteView image, ByteView frame, std::uint64_t unpacked);

}  // namespace wheelfix::gpu
