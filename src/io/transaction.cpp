#include "wheelfix/io/transaction.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>
#include <cerrno>
#include <cstdio>
#include <map>
#include <ranges>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

/// A staged file stays nameless while there are descriptors to spare.
std::size_t most_nameless_files() {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 4 : 0;
}

bool is_still_at(const Descriptor& file, const std::string& path) {
  struct stat held{};
  struct stat there{};
  return fstat(file.get(), &held) != 0 || stat(path.c_str(), &there) != 0 || held.st_ino == there.st_ino;
}

bool exchange(const char* one, const char* other) {
  return renameat2(AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE) == 0;
}

/// Renames that can be taken back. What is replaced or removed ends up under the temporary name, and goes with that.
class Renames {
 public:
  void replace(const std::string& target, const TemporaryName& staged) {
    if (exchange(staged.c_str(), target.c_str())) {
      undo_.emplace_back([target, &staged] { exchange(staged.c_str(), target.c_str()); });
      return;
    }
    // Either there is no such file yet, or the file system cannot exchange, and then there is no way back.
    const bool is_new = !is_file(target);
    if (std::rename(staged.c_str(), target.c_str()) != 0) throw system_failure("write", target);
    if (is_new) undo_.emplace_back([target] { unlink(target.c_str()); });
  }

  void remove(const std::string& path, const TemporaryName& aside) {
    if (std::rename(path.c_str(), aside.c_str()) != 0) throw system_failure("remove", path);
    undo_.emplace_back([path, &aside] { std::ignore = std::rename(aside.c_str(), path.c_str()); });
  }

  void take_back() {
    for (const auto& step : std::views::reverse(undo_)) step();
  }

 private:
  std::vector<std::function<void()>> undo_;
};

}  // namespace

void Transaction::lock(const std::string& path, const std::function<void()>& on_wait) {
  // The run that we waited for may have put another file there, and then that is the one to hold.
  do {
    lock_ = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    // What cannot be opened fails when it is read, and some file systems have no locks.
    if (!lock_ || flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) continue;
    on_wait();
    flock(lock_.get(), LOCK_EX);
  } while (!is_still_at(lock_, path));
}

void Transaction::put(Output output) {
  output.finish();
  const std::scoped_lock lock(mutex_);
  if (outputs_.size() >= most_nameless_files()) output.name();
  outputs_.push_back(std::move(output));
}

void Transaction::link(const std::string& target, const std::string& other) {
  const std::scoped_lock lock(mutex_);
  links_.emplace_back(target, other);
}

void Transaction::remove(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  removals_.push_back(path);
}

void Transaction::after_commit(std::function<void()> step) {
  const std::scoped_lock lock(mutex_);
  afterwards_.push_back(std::move(step));
}

void Transaction::commit() {
  {
    const auto no_signals = hold_off_signals();
    std::map<std::string, const TemporaryName*> staged;
    for (Output& output : outputs_) staged[output.target()] = &output.name();
    std::deque<TemporaryName> names;
    Renames renames;
    try {
      for (const auto& [target, other] : links_) {
        if (::link(staged.at(other)->c_str(), names.emplace_back(target).c_str()) != 0)
          throw system_failure("write", target);
        renames.replace(target, names.back());
      }
      for (Output& output : outputs_) renames.replace(output.target(), output.name());
      for (const std::string& path : removals_) renames.remove(path, names.emplace_back(path));
    } catch (const Error&) {
      renames.take_back();
      throw;
    }
    outputs_.clear();
  }
  for (const auto& step : afterwards_) step();
}

void commit_alone(Output output) {
  Transaction transaction;
  transaction.put(std::move(output));
  transaction.commit();
}

}  // namespace wheelfix
