#include "wheelfix/io/spool.hpp"

#include <unistd.h>
#include <algorithm>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

constexpr std::size_t kMostUnderWay = 1;

}  // namespace

Spool::Spool(const Descriptor& file, const std::string& name, DraftedBlocks drafted)
    : file_(file), name_(name), drafted_(std::move(drafted)), writer_(file, name) {}

void Spool::fill(std::size_t count) {
  filled_ += count;
  if (filled_ < kBlockSize) return;
  if (!thread_) thread_.emplace(1);
  under_way_.push_back(thread_->submit([this, offset = block_start_, block = block_, cached = has_header_] {
    writer_.write(offset, *block, cached);
    return block;
  }));
  block_start_ += kBlockSize;
  filled_ = 0;
  has_header_ = false;
  if (under_way_.size() <= kMostUnderWay) {
    block_ = std::make_shared_for_overwrite<Block>();
  } else {
    block_ = under_way_.front().get();
    under_way_.pop_front();
  }
}

void Spool::append(ByteView bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), room().size());
    std::copy_n(bytes.begin(), count, room().begin());
    bytes = bytes.subspan(count);
    fill(count);
  }
}

void Spool::append(FileRange source, const std::function<void(std::uint64_t)>& advance) {
  while (source.range.size != 0) {
    const Range part{source.range.offset, std::min<std::uint64_t>(source.range.size, room().size())};
    const auto drafted = drafted_.find(size());
    if (drafted != drafted_.end() && drafted->second == FileRange{source.file, part}) {
      block_start_ += kBlockSize;
    } else {
      source.file->read(part.offset, room().first(part.size));
      fill(part.size);
    }
    source.range = {part.end(), source.range.size - part.size};
    advance(part.size);
  }
}

void Spool::write_framing(std::uint64_t offset, ByteView bytes) {
  if (offset > size()) throw internal_fault("a header was to be written past the end");
  if (offset < block_start_) {
    const ByteView early = bytes.first(std::min<std::uint64_t>(bytes.size(), block_start_ - offset));
    corrections_.emplace_back(offset, Bytes(early.begin(), early.end()));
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
  for (std::future<BlockPtr>& written : std::exchange(under_way_, {})) written.get();
  writer_.finish();
  write_at(file_, block_start_, ByteView(*block_).first(filled_), name_);
  for (const auto& [offset, bytes] : corrections_) write_at(file_, offset, bytes, name_);
  if (ftruncate(file_.get(), static_cast<off_t>(size())) != 0) throw system_failure("write", name_);
}

}  // namespace wheelfix
