#include "wheelfix/io/output.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

/// The temporary files that have a name just now.
struct Temporaries {
  std::mutex mutex;
  std::set<std::string> paths;
};

Temporaries& temporaries() {
  static auto* const shared = new Temporaries;  // never destroyed: a signal may come during exit
  return *shared;
}

std::string temporary_name_for(const std::string& target) {
  std::random_device random;
  return fmt::format("{}/.wheelfix-{:08x}{:08x}.tmp", directory_for(target), random(), random());
}

}  // namespace

std::string directory_for(const std::string& target) { return has(target, "/") ? directory_of(target) : "."; }

Descriptor nameless_file_in(const std::string& directory) {
  if (!is_directory("/proc/self/fd")) return Descriptor();
  return Descriptor(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
}

Output::Output(std::string target, std::optional<std::uint32_t> mode, Descriptor nameless)
    : target_(std::move(target)), replaced_(Attributes::of(target_)), descriptor_(std::move(nameless)) {
  if (!descriptor_) descriptor_ = nameless_file_in(directory_for(target_));
  if (!descriptor_) {
    const std::scoped_lock lock(temporaries().mutex);
    choose_temporary_name();
    descriptor_ = Descriptor(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
    if (!descriptor_) throw system_failure("write", target_);
  }
  if (replaced_) {
    fchmod(descriptor_.get(), 0600);  // until it gets the old file's mode, which may keep others out
  } else if (mode) {
    fchmod(descriptor_.get(), *mode & 0777U);  // some file systems have no modes
  }
}

Output::~Output() {
  if (temporary_.empty()) return;
  const std::scoped_lock lock(temporaries().mutex);
  unlink(temporary_.c_str());
  temporaries().paths.erase(temporary_);
}

void Output::choose_temporary_name() {
  temporary_ = temporary_name_for(target_);
  temporaries().paths.insert(temporary_);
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

void Output::commit() {
  flush();
  if (replaced_) replaced_->give_to(descriptor_);
  if (fsync(descriptor_.get()) != 0) throw system_failure("write", target_);
  const std::scoped_lock lock(temporaries().mutex);
  if (temporary_.empty()) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_.get());
    const auto link_as = [&](const std::string& path) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(target_)) return;
    choose_temporary_name();
    if (!link_as(temporary_)) throw system_failure("write", target_);
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) throw system_failure("write", target_);
  temporaries().paths.erase(std::exchange(temporary_, ""));
}

void replace_with_link(const std::string& target, const std::string& file) {
  const std::scoped_lock lock(temporaries().mutex);  // a signal waits for it
  const std::string temporary = temporary_name_for(target);
  if (link(file.c_str(), temporary.c_str()) != 0) throw system_failure("write", target);
  if (std::rename(temporary.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  unlink(temporary.c_str());
  errno = cause;
  throw system_failure("write", target);
}

void clean_up_on_signals() {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then a write error, like a full disk
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);  // `nohup` keeps working
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    const std::scoped_lock lock(temporaries().mutex);
    for (const std::string& path : temporaries().paths) unlink(path.c_str());
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::ignore = std::raise(number);
  }).detach();
}

}  // namespace wheelfix
