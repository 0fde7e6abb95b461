// A compressed HIP offload bundle is a header followed by one zlib or zstd stream that holds an uncompressed bundle.
//
//     "CCOB", u16 version, u16 method, [total size], unpacked size, u64 hash
//
// Version 1 has no total size. The sizes are 32-bit, or 64-bit in version 3. The hash is the first 8 bytes of the
// uncompressed bundle's MD5.
#pragma once

#include "wheelfix/io/scratch.hpp"

namespace wheelfix::gpu {

constexpr std::string_view kCompressedBundleMagic = "CCOB";

struct CompressedHeader {
  std::uint64_t version = 0;
  bool zstd = false;
  std::uint64_t total = 0;  ///< total size, including the header; 0 in version 1
  std::uint64_t unpacked = 0;

  /// Parses `front`, which must have at least 32 bytes. Returns nullopt if the header is unsupported or invalid.
  static std::optional<CompressedHeader> parse(ByteView front);
  [[nodiscard]] std::uint64_t size() const;
};

/// Decompresses the bundle and passes it to `visit` in pieces, until `visit` returns false. `available` starts at the
/// header. Returns the compressed bundle's total size, or nullopt if `visit` stopped early or the stream is corrupt.
std::optional<std::uint64_t> unpack_bundle(Reader& reader, Range available, const CompressedHeader& header,
                                           const std::function<bool(ByteView)>& visit);

/// Compresses `plain` with the version and method of `like`. The result is decompressed and verified before it is
/// returned.
Content pack_bundle(const Content& plain, const CompressedHeader& like, Scratch& scratch);

}  // namespace wheelfix::gpu
