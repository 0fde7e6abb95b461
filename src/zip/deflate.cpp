#include "wheelfix/zip/deflate.hpp"

#include <libdeflate.h>
#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <new>

#include "wheelfix/io/error.hpp"
#include "zip/inflate.hpp"

namespace wheelfix::zip {
namespace {

/// Packs bits starting from the least significant, as deflate does.
class BitWriter {
 public:
  void put(unsigned value, unsigned count) {
    for (unsigned i = 0; i < count; ++i, ++size_) {
      if (phase() == 0) bytes_.push_back(0);
      bytes_.back() |= static_cast<std::uint8_t>((value >> i & 1U) << phase());
    }
  }
  [[nodiscard]] unsigned phase() const { return size_ % 8; }
  [[nodiscard]] const Bytes& bytes() const { return bytes_; }

 private:
  Bytes bytes_;
  unsigned size_ = 0;
};

/// Writes an empty dynamic block of 95 bits, which is the only way to pad by an odd number of bits. All its Huffman
/// codes are complete, as the strictest decoders require.
void put_empty_dynamic_block(BitWriter& out) {
  out.put(0b100, 3);  // not last, dynamic
  out.put(0, 5);      // 257 literal codes
  out.put(1, 5);      // 2 distance codes
  out.put(15, 4);     // 19 code length codes, of which "18" and "1" are used, one bit each
  for (unsigned i = 0; i < 19; ++i) out.put(i == 2 || i == 17 ? 1 : 0, 3);
  out.put(0, 1);  // literal 0 has length 1
  for (const unsigned unused : {138U, 117U}) out.put(1U | (unused - 11) << 1U, 8);
  out.put(0, 3);  // so do the end-of-block code and both distance codes
  out.put(1, 1);  // end of block
}

/// Compresses into a thread-local buffer. The result is valid until the next call on this thread.
Buffer compress(ByteView data, int level) {
  using Compressor = std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)>;
  thread_local std::map<int, Compressor> compressors;
  if (!compressors.contains(level)) {
    Compressor created(libdeflate_alloc_compressor(level), libdeflate_free_compressor);
    if (!created) throw std::bad_alloc();
    compressors.emplace(level, std::move(created));
  }
  libdeflate_compressor* compressor = compressors.at(level).get();
  thread_local Bytes out;
  out.resize(std::max(out.size(), libdeflate_deflate_compress_bound(compressor, data.size()) + 8));
  return Buffer(out).first(libdeflate_deflate_compress(compressor, data.data(), data.size(), out.data(), out.size()));
}

/// Returns true if the whole chunk appears to be compressed already, by trying the fastest level on a few samples.
bool looks_compressed(ByteView data) {
  constexpr std::size_t kSample = 8 * kKiB;
  constexpr std::size_t kSamples = 8;
  if (data.size() < 2 * kSample * kSamples) return false;
  for (std::size_t i = 0; i < kSamples; ++i) {
    const ByteView sample = data.subspan((data.size() - kSample) / (kSamples - 1) * i, kSample);
    if (compress(sample, 1).size() * 100 < kSample * 97) return false;
  }
  return true;
}

class ViewReader : public Reader {
 public:
  explicit ViewReader(ByteView bytes) : Reader(bytes.size()), bytes_(bytes) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    std::ranges::copy(slice(bytes_, {offset, into.size()}), into.begin());
  }
  ByteView bytes_;
};

/// Returns level 5 if it saves at least 1% more of a sample than level 1 does, and otherwise level 1. Level 5 takes
/// twice as long.
int quick_level_for(ByteView data) {
  const std::size_t size = std::min<std::size_t>(data.size(), 16 * kKiB);
  const ByteView sample = data.subspan((data.size() - size) / 2, size);
  const std::size_t fastest = compress(sample, 1).size();
  return compress(sample, 5).size() + (size / 100) <= fastest ? 5 : 1;
}

int level_for(ByteView data, Recipe recipe) {
  if (recipe.is_quick) return quick_level_for(data);
  const bool skip_compression = recipe.level > 0 && recipe.level <= kDefaultLevel && looks_compressed(data);
  return skip_compression ? 0 : recipe.level;
}

}  // namespace

Range last_block(ByteView stream, ByteView data) {
  ViewReader source(stream);
  Inflater inflater(source, {0, stream.size()});
  Bytes buffer(std::min<std::uint64_t>(data.size() + 1, 128 * kKiB));
  std::uint64_t start = 0;
  bool same = true;
  while (same && !inflater.is_finished()) {
    const std::string_view piece = as_text(ByteView(buffer).first(inflater.step(buffer)));
    same = as_text(data).starts_with(piece);
    if (same) data = data.subspan(piece.size());
    if (inflater.at_block_end() && !inflater.is_finished()) start = inflater.bit();
  }
  if (!same || !data.empty())
    throw internal_error("verification failed: compressed data does not inflate to its input");
  return {start, inflater.bit() - start};
}

std::string Recipe::name() const {
  return fmt::format("r{}-libdeflate{}-z{}", is_quick ? 2 : 1, LIBDEFLATE_VERSION_STRING, level);
}

Bytes deflate_chunk(ByteView data, Recipe recipe, bool last) {
  const Buffer stream = compress(data, level_for(data, recipe));
  const Range block = last_block(stream, data);
  if (last) return {stream.begin(), stream.end()};
  // libdeflate cannot flush without ending the stream, so clear the BFINAL bit of the last block.
  stream[block.offset / 8] &= static_cast<std::uint8_t>(~(1U << block.offset % 8));
  const Bytes padding = leave_stream(stream.back(), block.end() % 8);
  Bytes out;
  out.reserve(stream.size() + padding.size());  // reserve the exact size, since the piece may be queued for long
  append(out, stream.first(block.end() / 8));
  append(out, padding);
  return out;
}

std::vector<StoredBlock> stored_blocks(Range data, bool last) {
  constexpr std::uint64_t kMaxStoredSize = 0xFFFF;
  std::vector<StoredBlock> blocks;
  for (std::uint64_t at = data.offset; at < data.end(); at += kMaxStoredSize) {
    const Range part{at, std::min(kMaxStoredSize, data.end() - at)};
    Bytes header(5);
    store(header, 0, 1, last && part.end() == data.end() ? 1 : 0);
    store(header, 1, 2, part.size);
    store(header, 3, 2, kMaxStoredSize - part.size);
    blocks.push_back({std::move(header), part});
  }
  return blocks;
}

Bytes leave_stream(std::uint8_t byte, unsigned phase) {
  if (phase == 0) return {};
  BitWriter out;
  out.put(byte, phase);
  out.put(0, 3);  // not last, stored; such a block skips to the next byte, and then has its length
  Bytes bytes = out.bytes();
  append(bytes, std::array<std::uint8_t, 4>{0, 0, 0xFF, 0xFF});
  return bytes;
}

Bytes enter_stream(std::uint8_t byte, unsigned phase) {
  BitWriter out;
  if (phase % 2 != 0) put_empty_dynamic_block(out);
  while (out.phase() != phase) out.put(0b010, 10);  // not last, fixed codes, end of block
  out.put(static_cast<unsigned>(byte) >> phase, 8 - phase);
  return out.bytes();
}

}  // namespace wheelfix::zip
