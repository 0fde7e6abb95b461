// The pool of threads that all heavy work runs on. Tasks start in order, so one may wait for an earlier one.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace wheelfix {

// How far the work has come, and how long each phase took. Workers count; the command line draws.

class Progress {
 public:
  struct Phase {
    std::string name;
    std::uint64_t total = 0;
    std::uint64_t done = 0;
    double seconds = 0;
  };

  /// Ends the phase under way, and starts one that will handle `total` bytes.
  void begin(std::string name, std::uint64_t total = 0);
  void advance(std::uint64_t bytes) { done_ += bytes; }
  /// The phase under way. Its name is empty if there is none.
  [[nodiscard]] Phase current();
  /// Ends the phase under way, and returns all since the last call.
  std::vector<Phase> finish();

 private:
  std::mutex mutex_;
  std::vector<Phase> ended_;
  Phase current_;
  std::chrono::steady_clock::time_point start_;
  std::atomic<std::uint64_t> done_ = 0;
};

// A container may see all of a machine's cores, and be allowed the time of only a few.

/// The cores' worth of time that this process's control groups allow, rounded up. Tests pass other paths.
std::optional<unsigned> cpu_quota(const std::string& membership = "/proc/self/cgroup",
                                  const std::string& mount = "/sys/fs/cgroup");

class Workers {
 public:
  /// 0 means one for each core that this process may use. If some cannot start, there are fewer.
  explicit Workers(unsigned count);
  /// Waits for the tasks under way, and drops those that have not started.
  ~Workers();

  [[nodiscard]] std::size_t count() const { return threads_.size(); }
  /// Whether a task would start at once. It may be out of date as soon as it is told.
  [[nodiscard]] bool has_idle();
  Progress& progress() { return progress_; }

  /// The task may outlive the caller, so it must own what it uses.
  template <typename Task>
  auto submit(Task task) {
    const auto promise = std::make_shared<std::promise<std::invoke_result_t<Task>>>();
    auto future = promise->get_future();
    enqueue([promise, task = std::move(task)] {
      try {
        promise->set_value(task());
      } catch (...) {
        promise->set_exception(std::current_exception());
      }
    });
    return future;
  }

  /// Calls `task` with each index below `count`, and waits. If several fail, the lowest index's error is thrown.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task);

 private:
  void enqueue(std::function<void()> task);
  void work();

  Progress progress_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  std::size_t idle_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace wheelfix
