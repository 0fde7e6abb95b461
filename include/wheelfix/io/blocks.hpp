// Writing a large file at the speed of the disk, and at little cost to the cores. Blocks go past the page cache where
// the file system allows that, and are synced as they go, so that the closing sync has little left to wait for.
#pragma once

#include <array>
#include <future>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {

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

}  // namespace wheelfix
