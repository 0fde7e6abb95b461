// Writes a large file sequentially. The caller fills one block while a background thread writes the previous ones.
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

// The aim is to write at disk speed while using little CPU. Blocks bypass the page cache if the file system allows
// that, and are synced periodically, so that the final sync has little left to wait for.

constexpr std::uint64_t kBlockSize = 4 * kMiB;

/// A buffer with the alignment that O_DIRECT requires.
struct alignas(4096) Block : std::array<std::uint8_t, kBlockSize> {};

/// Writes whole blocks to a file. Not thread-safe.
class BlockWriter {
 public:
  /// `name` is the file name to use in errors.
  BlockWriter(const Descriptor& file, std::string name) : file_(file), name_(std::move(name)) {}

  /// Writes one block. Set `cached` if the block will be read or changed again soon.
  void write(std::uint64_t offset, const Block& block, bool cached);
  /// Turns O_DIRECT off, and throws if a background sync has failed, because the kernel reports such a failure only
  /// once. The caller must do the final sync.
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
  std::future<int> sync_;  ///< the errno of the background sync, or 0
};

class Spool {
 public:
  /// `name` is the file name to use in errors.
  Spool(const Descriptor& file, const std::string& name) : file_(file), name_(name), writer_(file, name) {}

  void append(ByteView bytes);
  /// Appends a range of a file, and calls `advance` with the size of each part as it is copied.
  void append(FileRange source, const std::function<void(std::uint64_t)>& advance);
  /// Writes zip headers at any offset up to the current end. Their block stays in the page cache, since it may be
  /// changed or read again. Bytes before the current block are held in memory until `finish`, so they must be few.
  void write_header(std::uint64_t offset, ByteView bytes);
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
  std::vector<std::pair<std::uint64_t, Bytes>> late_writes_;  ///< changes to blocks that were already submitted
  std::deque<std::future<BlockPtr>> pending_writes_;
  BlockWriter writer_;
  std::optional<Workers> thread_;
};

}  // namespace wheelfix
