// Writes a large file from front to back. The caller fills one block while a thread writes those before it.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix {

// Writing a large file at the speed of the disk, and at little cost to the cores. Blocks go past the page cache where
// the file system allows that, and are synced as they go, so that the closing sync has little left to wait for.

constexpr std::uint64_t kBlockSize = 4 * kMiB;

/// Aligned as O_DIRECT wants it.
struct alignas(4096) Block : std::array<std::uint8_t, kBlockSize> {};

/// For one thread at a time.
class BlockWriter {
 public:
  /// `name` is for errors.
  BlockWriter(const Descriptor& file, std::string name) : file_(file), name_(std::move(name)) {}

  /// A block that will be read or changed again soon is best `cached`.
  void write(std::uint64_t offset, const Block& block, bool cached);
  /// Turns O_DIRECT off, and throws if a sync has failed, which the kernel tells only once. The closing sync is left to
  /// the caller.
  void finish();

 private:
  void bypass_cache(bool wanted);
  void start_sync();
  void await_sync();

  const Descriptor& file_;
  std::string name_;
  bool can_bypass_ = true;
  bool bypassing_ = false;
  std::uint64_t unsynced_ = 0;
  std::future<int> sync_;  ///< gives an errno
};

class Spool {
 public:
  /// `name` is for errors.
  Spool(const Descriptor& file, const std::string& name) : file_(file), name_(name), writer_(file, name) {}

  void append(ByteView bytes);
  /// Tells `advance` of each stretch as it is done.
  void append(FileRange source, const std::function<void(std::uint64_t)>& advance);
  /// Writes anywhere up to the end, and keeps the block in the page cache, since it may be changed or read again.
  /// Bytes before the current block wait in memory, so those must be few.
  void write_framing(std::uint64_t offset, ByteView bytes);
  [[nodiscard]] std::uint64_t size() const { return block_start_ + filled_; }

  /// Writes what is still in memory, and waits for the thread.
  void finish();

 private:
  using BlockPtr = std::shared_ptr<Block>;

  [[nodiscard]] Buffer free_space() const { return Buffer(*block_).subspan(filled_); }
  void fill(std::size_t count);

  const Descriptor& file_;
  std::string name_;
  BlockPtr block_ = std::make_shared_for_overwrite<Block>();
  std::uint64_t block_start_ = 0;
  std::size_t filled_ = 0;
  bool has_header_ = false;
  std::vector<std::pair<std::uint64_t, Bytes>> late_writes_;  ///< of blocks that were passed on already
  std::deque<std::future<BlockPtr>> pending_writes_;
  BlockWriter writer_;
  std::optional<Workers> thread_;
};

}  // namespace wheelfix
