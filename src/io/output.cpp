#include "wheelfix/io/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

/// It can be read only by setting it, so that is done before any thread starts.
const mode_t kUmask = []() noexcept {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}();

}  // namespace

Descriptor nameless_file_in(const std::string& directory) {
  if (!is_directory("/proc/self/fd")) return Descriptor();
  return Descriptor(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
}

Output::Output(std::string target, std::uint32_t mode, Descriptor nameless)
    : target_(std::move(target)),
      mode_(mode & 0777U),
      replaced_(Attributes::of(target_)),
      descriptor_(std::move(nameless)) {
  if (!descriptor_) descriptor_ = nameless_file_in(directory_for(target_));
  if (descriptor_) return;
  temporary_ = std::make_unique<TemporaryName>(target_);
  const auto lock = hold_off_signals();
  // The old file's mode, which it gets last, may keep others out.
  descriptor_ =
      Descriptor(::open(temporary_->c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, replaced_ ? 0600 : mode_));
  if (!descriptor_) throw system_failure("write", target_);
}

void Output::write(ByteView bytes) {
  append(buffer_, bytes);
  if (buffer_.size() >= kMiB) flush();
}

void Output::flush() {
  write_at(descriptor_, written_, buffer_, target_);
  // Start the disk on each finished stretch now, so that the closing sync has little left to wait for.
  constexpr std::uint64_t kStretch = 16 * kMiB;
  const std::uint64_t from = written_ / kStretch * kStretch;
  written_ += buffer_.size();
  const std::uint64_t to = written_ / kStretch * kStretch;
  if (from < to) {
    sync_file_range(descriptor_.get(), static_cast<off_t>(from), static_cast<off_t>(to - from), SYNC_FILE_RANGE_WRITE);
  }
  buffer_.clear();
}

OpenFilePtr Output::read_back() {
  flush();
  return std::make_shared<OpenFile>(Descriptor(fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0)), target_);
}

void Output::finish() {
  flush();
  buffer_ = Bytes();
  if (replaced_) {
    replaced_->give_to(descriptor_);
  } else if (mode_ != 0666) {
    fchmod(descriptor_.get(), mode_ & ~kUmask);  // some file systems have no modes
  }
  if (fsync(descriptor_.get()) != 0) throw system_failure("write", target_);
}

const TemporaryName& Output::name() {
  if (!temporary_) {
    temporary_ = std::make_unique<TemporaryName>(target_);
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_.get());
    const auto lock = hold_off_signals();
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_->c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw system_failure("write", target_);
  }
  descriptor_ = Descriptor();
  return *temporary_;
}

}  // namespace wheelfix
