#include "wheelfix/io/blocks.hpp"

#include <fcntl.h>
#include <unistd.h>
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
    // Some file systems take O_DIRECT and then refuse the writes. Any real failure comes again on the ordinary way.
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
  // If no thread can start, it is deferred until it is awaited.
  sync_ = std::async(std::launch::async | std::launch::deferred,
                     [number = file_.get()] { return fdatasync(number) == 0 ? 0 : errno; });
}

void BlockWriter::await_sync() {
  if (!sync_.valid()) return;
  errno = sync_.get();
  if (errno != 0) throw system_failure("write", name_);
}

}  // namespace wheelfix
