#include "zip/inflate.hpp"

#include <zlib-ng.h>
#include <algorithm>
#include <new>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::zip {

std::uint32_t crc32(std::uint32_t crc, ByteView bytes) {
  return bytes.empty() ? crc : zng_crc32_z(crc, bytes.data(), bytes.size());
}

std::uint32_t crc32_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size) {
  return zng_crc32_combine(first, second, static_cast<z_off64_t>(second_size));
}

struct Inflater::Stream : zng_stream {
  Stream() : zng_stream{} {
    if (zng_inflateInit2(this, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { zng_inflateEnd(this); }
};

Inflater::Inflater(Reader& source, Range range, std::uint64_t bit, ByteView window)
    : stream_(std::make_unique<Stream>()), source_(source), range_(range), fetched_(bit / 8) {
  if (const int used = static_cast<int>(bit % 8); used != 0) {
    zng_inflatePrime(stream_.get(), 8 - used, source_.read({range_.offset + fetched_++, 1})[0] >> used);
  }
  if (!window.empty())
    zng_inflateSetDictionary(stream_.get(), window.data(), static_cast<std::uint32_t>(window.size()));
}

Inflater::~Inflater() = default;

std::size_t Inflater::step(Buffer into) {
  if (stream_->avail_in == 0) {
    input_.resize(std::min(range_.size - fetched_, 128 * kKiB));
    source_.read(range_.offset + fetched_, input_);
    fetched_ += input_.size();
    stream_->next_in = input_.data();
    stream_->avail_in = static_cast<std::uint32_t>(input_.size());
  }
  const auto capacity = static_cast<std::uint32_t>(std::min<std::uint64_t>(into.size(), kGiB));
  stream_->next_out = into.data();
  stream_->avail_out = capacity;
  const int status = zng_inflate(stream_.get(), Z_BLOCK);
  if (status == Z_BUF_ERROR && !at_block_end()) {
    throw input_error("corrupt zip entry: unexpected end of compressed data");
  }
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    throw input_error("corrupt zip entry: invalid compressed data ({})",
                      stream_->msg == nullptr ? "unknown error" : stream_->msg);
  }
  finished_ = status == Z_STREAM_END || (at_block_end() && in_last_block());
  return capacity - stream_->avail_out;
}

void Inflater::read(Buffer into) {
  while (!into.empty()) {
    if (finished_) throw input_error("corrupt zip entry: unexpected end of compressed data");
    into = into.subspan(step(into));
  }
}

bool Inflater::at_block_end() const { return (stream_->data_type & 128) != 0; }

bool Inflater::in_last_block() const { return (stream_->data_type & 64) != 0; }

std::uint64_t Inflater::bit() const {
  return ((fetched_ - stream_->avail_in) * 8) - static_cast<std::uint64_t>(stream_->data_type & 63);
}

Bytes Inflater::window() const {
  Bytes window(kWindow);
  std::uint32_t size = 0;
  zng_inflateGetDictionary(stream_.get(), window.data(), &size);
  window.resize(size);
  return window;
}

}  // namespace wheelfix::zip
