// The pool of threads that all heavy work runs on. Tasks start in order, so one may wait for an earlier one.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "wheelfix/io/progress.hpp"

namespace wheelfix {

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
