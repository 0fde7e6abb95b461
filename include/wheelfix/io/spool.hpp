// Writes a large file from front to back. The caller fills one block while a thread writes those before it.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "wheelfix/io/draft.hpp"

namespace wheelfix {

class Spool {
 public:
  /// The file may hold anything, and is known to hold the `drafted` blocks. `name` is for errors.
  Spool(const Descriptor& file, const std::string& name, DraftedBlocks drafted = {});

  void append(ByteView bytes);
  /// Tells `advance` of each stretch as it is done.
  void append(FileRange source, const std::function<void(std::uint64_t)>& advance);
  /// Writes anywhere up to the end, and keeps the block in the page cache, since it may be changed or read again.
  /// Bytes before the current block wait in memory, so those must be few.
  void write_framing(std::uint64_t offset, ByteView bytes);
  [[nodiscard]] std::uint64_t size() const { return block_start_ + filled_; }

  /// Once this returns, the file holds what was written and no more.
  void finish();

 private:
  using BlockPtr = std::shared_ptr<Block>;

  [[nodiscard]] Buffer room() const { return Buffer(*block_).subspan(filled_); }
  void fill(std::size_t count);

  const Descriptor& file_;
  std::string name_;
  DraftedBlocks drafted_;
  BlockPtr block_ = std::make_shared_for_overwrite<Block>();
  std::uint64_t block_start_ = 0;
  std::size_t filled_ = 0;
  bool has_header_ = false;
  std::vector<std::pair<std::uint64_t, Bytes>> corrections_;  ///< of blocks that were passed on already
  std::deque<std::future<BlockPtr>> under_way_;
  BlockWriter writer_;
  std::optional<Workers> thread_;
};

}  // namespace wheelfix
