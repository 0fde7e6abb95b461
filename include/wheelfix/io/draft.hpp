// The disk is idle while a wheel is read and its plan is made, though most of the result is often a copy of bytes that
// are at hand already. A draft is a file with no name, into which those are copied at once, to where they will
// probably lie. It keeps account of what each block holds. The real writing (io/spool.hpp) passes over a block only if
// it was about to copy the same range of the same open file there, so a wrong guess costs only time, and
// room on the disk until the result is finished.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "wheelfix/io/blocks.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix {

/// By their offsets.
using DraftedBlocks = std::map<std::uint64_t, FileRange>;

struct Drafted {
  Descriptor file{};
  DraftedBlocks blocks{};
};

class Draft {
 public:
  /// For a file that will be written in `directory`, which need not exist yet, and is not made.
  explicit Draft(std::string directory) : directory_(std::move(directory)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { stopping_ = true; }

  /// Starts copying `source` to `offset`, and returns at once.
  void guess(std::uint64_t offset, const FileRange& source);
  /// Stops, and hands over what has been written. That is nothing if anything failed, since the real writing will
  /// meet the cause and tell it, or if `target` lies elsewhere after all.
  Drafted take(const std::string& target);

 private:
  void start();
  void copy(std::uint64_t offset, const FileRange& source);

  std::string directory_;
  Drafted drafted_;
  BlockWriter writer_{drafted_.file, directory_};
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::optional<Workers> thread_;
};

}  // namespace wheelfix
