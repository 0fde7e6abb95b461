// The thread pool that runs all heavy work. Tasks start in order, so a task may safely wait for an earlier one.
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

/// Tracks progress and the duration of each phase. Workers update it, and the command line displays it.
class Progress {
 public:
  struct Phase {
    std::string name;
    std::uint64_t total = 0;
    std::uint64_t done = 0;
    double seconds = 0;
  };

  /// Ends the current phase, and starts one that will process `total` bytes.
  void begin(std::string name, std::uint64_t total = 0);
  void advance(std::uint64_t bytes) { done_ += bytes; }
  /// Returns the current phase. Its name is empty if there is none.
  [[nodiscard]] Phase current();
  /// Ends the current phase, and returns all phases since the previous call.
  std::vector<Phase> finish();

 private:
  std::mutex mutex_;
  std::vector<Phase> ended_;
  Phase current_;
  std::chrono::steady_clock::time_point start_;
  std::atomic<std::uint64_t> done_ = 0;
};

/// Returns the CPU quota of this process's cgroups, in cores, rounded up. A container may see all of the system's cores
/// but have a quota of only a few. The paths are parameters for testing.
std::optional<unsigned> cpu_quota(const std::string& membership = "/proc/self/cgroup",
                                  const std::string& mount = "/sys/fs/cgroup");

class Workers {
 public:
  /// Starts `count` threads, or one for each usable core if `count` is 0. If some threads cannot start, the pool is
  /// smaller.
  explicit Workers(unsigned count);
  /// Waits for the running tasks, and discards those that have not started.
  ~Workers();

  [[nodiscard]] std::size_t count() const { return threads_.size(); }
  /// Returns true if a new task would start immediately. The result may already be stale when it is returned.
  [[nodiscard]] bool has_idle();
  Progress& progress() { return progress_; }

  /// Queues a task, and returns a future for its result. The task may outlive the caller, so it must own what it uses.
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
