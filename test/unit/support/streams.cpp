#include "streams.hpp"

#define ZLIB_CONST
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <stdexcept>

#include <random>
#include "zip/feeder.hpp"

namespace wheelfix::test {

OpenFilePtr memory_file(ByteView bytes) {
  Descriptor descriptor(memfd_create("wheelfix-test", MFD_CLOEXEC));
  if (!descriptor || write(descriptor.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw std::runtime_error("cannot make a file in memory");
  }
  std::string path = "/proc/self/fd/" + std::to_string(descriptor.get());
  return std::make_shared<OpenFile>(std::move(descriptor), std::move(path));
}

Bytes noise(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  Bytes bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random());
  return bytes;
}

Bytes bytes_of(const Content& content) { return content.open()->read({0, content.size()}); }

Bytes zlib_deflate(ByteView data, Blocks blocks, std::size_t block_size) {
  z_stream stream{};
  deflateInit2(&stream, blocks == Blocks::stored ? 0 : 4, Z_DEFLATED, -MAX_WBITS, 8,
               blocks == Blocks::fixed ? Z_FIXED : Z_DEFAULT_STRATEGY);
  Bytes out((2 * data.size()) + 64);
  stream.next_out = out.data();
  stream.avail_out = static_cast<uInt>(out.size());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.next_in = data.data();
    stream.avail_in = static_cast<uInt>(std::min(block_size, data.size()));
    data = data.subspan(stream.avail_in);
    status = deflate(&stream, data.empty() ? Z_FINISH : Z_BLOCK);
  }
  out.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("zlib could not deflate");
  return out;
}

std::uint32_t zlib_crc(ByteView data) { return static_cast<std::uint32_t>(crc32_z(0, data.data(), data.size())); }

Inflated zlib_inflate(ByteView stream, std::size_t most) {
  Inflated result{Bytes(most + 1)};
  z_stream state{};
  inflateInit2(&state, -MAX_WBITS);
  state.next_in = stream.data();
  state.avail_in = static_cast<uInt>(stream.size());
  state.next_out = result.data.data();
  state.avail_out = static_cast<uInt>(result.data.size());
  result.complete = inflate(&state, Z_FINISH) == Z_STREAM_END;
  result.data.resize(state.total_out);
  result.used = state.total_in;
  inflateEnd(&state);
  return result;
}

zip::MemberPtr scan_stream(ByteView stream, ByteView data, std::uint64_t spacing) {
  Bytes file(37, 0xFF);  // a member never starts its archive
  const zip::Entry entry{.name = "member",
                         .method = zip::kDeflated,
                         .crc = zlib_crc(data),
                         .size = data.size(),
                         .data = {file.size(), stream.size()}};
  append(file, stream);
  return zip::scan(memory_file(file), entry, spacing, [](ByteView) {});
}

Written write_member(const Content& content) {
  static Workers workers(1);
  zip::Cache cache("", 0, 1);
  const std::vector<zip::Item> items{{.name = "member", .content = content}};
  zip::Feeder feeder(items, 1, cache, workers);
  Written written;
  zip::Piece piece;
  for (piece = feeder.next(); !piece.crc; piece = feeder.next()) {
    append(written.stream, piece.file ? piece.file->open()->read(piece.range) : piece.compressed.get());
    written.reused += piece.range.size;
  }
  written.crc = *piece.crc;
  written.sha256 = feeder.finish().at(0).sha256;
  // As for RECORD, the hash of a member that is copied whole is the member's own.
  if (content.is_original() && written.sha256.empty()) written.sha256 = content.original()->known_sha256();
  return written;
}

bool holds_exactly(const Written& written, const Bytes& expected) {
  const Inflated inflated = zlib_inflate(written.stream, expected.size());
  return inflated.complete && inflated.used == written.stream.size() && inflated.data == expected &&
         written.crc == zlib_crc(expected) && written.sha256 == hash_of(content_of(expected));
}

}  // namespace wheelfix::test
