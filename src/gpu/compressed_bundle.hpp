// A compressed HIP bundle: a header, and then one zlib or zstd stream that holds a plain bundle.
//
//     "CCOB", u16 version, u16 method, [total size], unpacked size, u64 hash
//
// Version 1 has no total. The sizes have 32 bits, and in version 3 64. The hash is the front of the plain bundle's MD5.
#pragma once

#include "wheelfix/io/scratch.hpp"

namespace wheelfix::gpu {

constexpr std::string_view kCompressedBundleMagic = "CCOB";

struct CompressedHeader {
  std::uint64_t version = 0;
  bool zstd = false;
  std::uint64_t total = 0;  ///< with the header; 0 in version 1
  std::uint64_t unpacked = 0;

  /// `front` has at least 32 bytes. Nothing if the version or the method is unknown.
  static std::optional<CompressedHeader> parse(ByteView front);
  [[nodiscard]] std::uint64_t size() const;
};

/// Passes the plain bundle to `visit`, a piece at a time, for as long as that returns true. `room` starts with the
/// header. Returns the bundle's total size, unless it stopped early or the stream is damaged.
std::optional<std::uint64_t> unpack_bundle(Reader& reader, Range available, const CompressedHeader& header,
                                           const std::function<bool(ByteView)>& visit);

/// A bundle of the version and method of `like`. It is unpacked again and compared before it is returned.
Content pack_bundle(const Content& plain, const CompressedHeader& like, Scratch& scratch);

}  // namespace wheelfix::gpu
