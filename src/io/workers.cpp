#include "wheelfix/io/workers.hpp"

#include <sched.h>
#include <algorithm>
#include <map>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/quota.hpp"

namespace wheelfix {
namespace {

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return static_cast<unsigned>(CPU_COUNT(&cores));
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

Workers::Workers(unsigned count) {
  if (count == 0) count = std::min(usable_cores(), cpu_quota().value_or(~0U));
  threads_.reserve(count);
  try {
    while (threads_.size() < count) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    // No result depends on their number, so those that did start will do.
    if (threads_.empty()) throw damaged("cannot start a thread: {}", error.what());
  }
}

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

bool Workers::has_idle() {
  const std::scoped_lock lock(mutex_);
  return idle_ > queue_.size();
}

void Workers::enqueue(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(task));
  }
  wake_.notify_one();
}

void Workers::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    ++idle_;
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    --idle_;
    if (stopping_) return;
    const std::function<void()> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    task();
  }
}

void Workers::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  using Failures = std::map<std::size_t, std::exception_ptr>;
  std::atomic<std::size_t> next = 0;
  const auto lane = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        next = count;
        return Failures{{index, std::current_exception()}};
      }
    }
    return Failures{};
  };
  std::vector<std::future<Failures>> lanes(std::min(count, threads_.size()));
  for (auto& future : lanes) future = submit(lane);
  Failures failures;
  for (auto& future : lanes) failures.merge(future.get());
  if (!failures.empty()) std::rethrow_exception(failures.begin()->second);
}

}  // namespace wheelfix
