#include "wheelfix/io/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

constexpr std::uint64_t kSyncEvery = 32 * kMiB;

}  // namespace

void BlockWriter::write(std::uint64_t offset, const Block& block, bool cached) {
  bypass_cache(can_bypass_ && !cached);
  const bool written = bypassing_ && pwrite(file_.get(), block.data(), block.size(), static_cast<off_t>(offset)) ==
                                         static_cast<ssize_t>(block.size());
  if (!written) {
    // Some file systems accept O_DIRECT and then reject the writes. A real I/O error will recur in the buffered write.
    if (bypassing_) can_bypass_ = false;
    bypass_cache(false);
    write_at(file_, offset, block, name_);
  }
  unsynced_ += block.size();
  if (unsynced_ >= kSyncEvery) start_sync();
}

void BlockWriter::finish() {
  bypass_cache(false);
  await_sync();
}

void BlockWriter::bypass_cache(bool wanted) {
  if (wanted == bypassing_) return;
  if (fcntl(file_.get(), F_SETFL, wanted ? O_DIRECT : 0) == 0) {
    bypassing_ = wanted;
  } else {
    can_bypass_ = false;
  }
}

void BlockWriter::start_sync() {
  if (sync_.valid() && sync_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return;
  await_sync();
  unsynced_ = 0;
  // If no thread can be started, the sync is deferred until `await_sync`.
  sync_ = std::async(std::launch::async | std::launch::deferred,
                     [number = file_.get()] { return fdatasync(number) == 0 ? 0 : errno; });
}

void BlockWriter::await_sync() {
  if (!sync_.valid()) return;
  errno = sync_.get();
  if (errno != 0) throw system_failure("write", name_);
}

namespace {

constexpr std::size_t kMaxPendingWrites = 1;

}  // namespace

void Spool::fill(std::size_t count) {
  filled_ += count;
  if (filled_ < kBlockSize) return;
  if (!thread_) thread_.emplace(1);
  pending_writes_.push_back(thread_->submit([this, offset = block_start_, block = block_, cached = has_header_] {
    writer_.write(offset, *block, cached);
    return block;
  }));
  block_start_ += kBlockSize;
  filled_ = 0;
  has_header_ = false;
  if (pending_writes_.size() <= kMaxPendingWrites) {
    block_ = std::make_shared_for_overwrite<Block>();
  } else {
    block_ = pending_writes_.front().get();
    pending_writes_.pop_front();
  }
}

void Spool::append(ByteView bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), free_space().size());
    std::copy_n(bytes.begin(), count, free_space().begin());
    bytes = bytes.subspan(count);
    fill(count);
  }
}

void Spool::append(FileRange source, const std::function<void(std::uint64_t)>& advance) {
  while (source.range.size != 0) {
    const Range part{source.range.offset, std::min<std::uint64_t>(source.range.size, free_space().size())};
    source.file->read(part.offset, free_space().first(part.size));
    fill(part.size);
    source.range = {part.end(), source.range.size - part.size};
    advance(part.size);
  }
}

void Spool::write_header(std::uint64_t offset, ByteView bytes) {
  if (offset > size()) throw internal_error("attempted to write a zip header past the end of the file");
  if (offset < block_start_) {
    const ByteView early = bytes.first(std::min<std::uint64_t>(bytes.size(), block_start_ - offset));
    late_writes_.emplace_back(offset, Bytes(early.begin(), early.end()));
    bytes = bytes.subspan(early.size());
    offset += early.size();
  }
  if (bytes.empty()) return;
  has_header_ = true;
  const std::size_t inside = std::min<std::uint64_t>(bytes.size(), size() - offset);
  std::copy_n(bytes.begin(), inside, Buffer(*block_).subspan(offset - block_start_).begin());
  append(bytes.subspan(inside));
}

void Spool::finish() {
  for (std::future<BlockPtr>& written : std::exchange(pending_writes_, {})) written.get();
  writer_.finish();
  write_at(file_, block_start_, ByteView(*block_).first(filled_), name_);
  for (const auto& [offset, bytes] : late_writes_) write_at(file_, offset, bytes, name_);
}

}  // namespace wheelfix
