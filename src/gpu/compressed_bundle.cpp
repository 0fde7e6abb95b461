#include "gpu/compressed_bundle.hpp"

#include <zlib-ng.h>
#include <zstd.h>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::gpu {
namespace {

constexpr std::uint64_t kPiece = 64 * kKiB;

/// A streaming compressor or decompressor.
class Stream {
 public:
  enum class State : std::uint8_t { running, ended, failed };

  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;
  /// Consumes bytes from `in`, writes bytes to `out`, and advances both. `last` means that `in` holds all the remaining
  /// input.
  virtual State step(ByteView& in, Buffer& out, bool last) = 0;
};

class ZlibStream : public Stream {
 public:
  explicit ZlibStream(bool compresses) : compresses_(compresses) {
    if ((compresses ? zng_deflateInit(&stream_, 9) : zng_inflateInit(&stream_)) != Z_OK) throw std::bad_alloc();
  }
  ~ZlibStream() override { compresses_ ? zng_deflateEnd(&stream_) : zng_inflateEnd(&stream_); }

  State step(ByteView& in, Buffer& out, bool last) override {
    stream_.next_in = in.data();
    stream_.avail_in = static_cast<std::uint32_t>(in.size());
    stream_.next_out = out.data();
    stream_.avail_out = static_cast<std::uint32_t>(out.size());
    const int flush = last ? Z_FINISH : Z_NO_FLUSH;
    const int status = compresses_ ? zng_deflate(&stream_, flush) : zng_inflate(&stream_, Z_NO_FLUSH);
    in = in.last(stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (status == Z_STREAM_END) return State::ended;
    return status == Z_OK ? State::running : State::failed;
  }

 private:
  bool compresses_;
  zng_stream stream_{};
};

class ZstdDecompressor : public Stream {
 public:
  ZstdDecompressor() { ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 30); }

  State step(ByteView& in, Buffer& out, bool /*last*/) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context_.get(), &to, &from);
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    if (left == 0) return State::ended;
    return ZSTD_isError(left) != 0 || from.pos + to.pos == 0 ? State::failed : State::running;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class ZstdCompressor : public Stream {
 public:
  explicit ZstdCompressor(std::uint64_t size) {
    // A bundle's images are similar but megabytes apart, so enable long-distance matching, as LLVM does.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 12);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, 25);
    ZSTD_CCtx_setPledgedSrcSize(context_.get(), size);
  }

  State step(ByteView& in, Buffer& out, bool last) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t left = ZSTD_compressStream2(context_.get(), &to, &from, last ? ZSTD_e_end : ZSTD_e_continue);
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    if (ZSTD_isError(left) != 0) return State::failed;
    return last && left == 0 ? State::ended : State::running;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

/// Feeds a range to the stream, and passes the output to `visit`. Returns the offset in `reader` at which the stream
/// ended, or nullopt if it failed or `visit` stopped it.
std::optional<std::uint64_t> pump(Stream& stream, Reader& reader, Range range,
                                  const std::function<bool(ByteView)>& visit) {
  Bytes input;
  Bytes output(kPiece);
  ByteView in;
  std::uint64_t fetched = range.offset;
  while (true) {
    if (in.empty()) {
      input = reader.read({fetched, std::min(kPiece, range.end() - fetched)});
      fetched += input.size();
      in = input;
    }
    Buffer out = output;
    const Stream::State state = stream.step(in, out, fetched == range.end());
    if (!visit(ByteView(output).first(output.size() - out.size())) || state == Stream::State::failed)
      return std::nullopt;
    if (state == Stream::State::ended) return fetched - in.size();
  }
}

Bytes encode_header(const CompressedHeader& header, ByteView md5) {
  const unsigned width = header.version == 3 ? 8 : 4;
  Bytes bytes(kCompressedBundleMagic.begin(), kCompressedBundleMagic.end());
  bytes.resize(header.size() - 8);
  store(bytes, 4, 2, header.version);
  store(bytes, 6, 2, header.zstd ? 1 : 0);
  if (header.version != 1) store(bytes, 8, width, header.total);
  store(bytes, bytes.size() - width, width, header.unpacked);
  append(bytes, md5.first(8));
  return bytes;
}

}  // namespace

std::optional<CompressedHeader> CompressedHeader::parse(ByteView front) {
  CompressedHeader header{load(front, 4, 2), load(front, 6, 2) == 1};
  if (header.version < 1 || header.version > 3 || load(front, 6, 2) > 1) return std::nullopt;
  const unsigned width = header.version == 3 ? 8 : 4;
  if (header.version != 1) header.total = load(front, 8, width);
  header.unpacked = load(front, header.size() - 8 - width, width);
  const bool has_stream = header.version == 1 || header.total > header.size();
  if (!has_stream || header.unpacked == 0 || header.unpacked > limits::kUnpacked.most) return std::nullopt;
  return header;
}

std::uint64_t CompressedHeader::size() const {
  if (version == 1) return 20;
  return version == 2 ? 24 : 32;
}

std::optional<std::uint64_t> unpack_bundle(Reader& reader, Range available, const CompressedHeader& header,
                                           const std::function<bool(ByteView)>& visit) {
  std::unique_ptr<Stream> stream = std::make_unique<ZstdDecompressor>();
  if (!header.zstd) stream = std::make_unique<ZlibStream>(false);
  std::uint64_t size = 0;
  const std::optional<std::uint64_t> end =
      pump(*stream, reader, {available.offset + header.size(), available.size - header.size()}, [&](ByteView piece) {
        size += piece.size();
        return size <= header.unpacked && visit(piece);
      });
  if (!end || size != header.unpacked) return std::nullopt;
  return *end - available.offset;
}

Content pack_bundle(const Content& plain, const CompressedHeader& like, Scratch& scratch) {
  std::unique_ptr<Stream> stream = std::make_unique<ZstdCompressor>(plain.size());
  if (!like.zstd) stream = std::make_unique<ZlibStream>(true);
  const std::uint64_t start = scratch.size();
  pump(*stream, *plain.open(), {0, plain.size()}, [&](ByteView piece) {
    scratch.append(piece);
    return true;
  });
  const CompressedHeader header{like.version, like.zstd, like.size() + scratch.size() - start, plain.size()};
  const Bytes md5 = hash_of(plain, "md5");
  Content packed = concatenate(content_of(encode_header(header, md5)), scratch.since(start));

  Hasher again("md5");
  const auto total = unpack_bundle(*packed.open(), {0, packed.size()}, header, [&](ByteView piece) {
    again.update(piece);
    return true;
  });
  if (total != packed.size() || again.finish() != md5)
    throw internal_error("verification failed: a recompressed HIP offload bundle does not decompress to its input");
  return packed;
}

}  // namespace wheelfix::gpu
