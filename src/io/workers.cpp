#include "wheelfix/io/workers.hpp"

#include <sched.h>

#include <sys/resource.h>
#include <algorithm>
#include <fstream>
#include <map>
#include <utility>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix {

void Progress::begin(std::string name, std::uint64_t total) {
  const Phase last = current();
  const std::scoped_lock lock(mutex_);
  if (!last.name.empty()) ended_.push_back(last);
  current_ = {std::move(name), total};
  start_ = std::chrono::steady_clock::now();
  done_ = 0;
}

Progress::Phase Progress::current() {
  const std::scoped_lock lock(mutex_);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  return {current_.name, current_.total, done_, elapsed.count()};
}

std::vector<Progress::Phase> Progress::finish() {
  begin("");
  const std::scoped_lock lock(mutex_);
  return std::exchange(ended_, {});
}

namespace {

/// Returns the words of a file. Files in /proc and /sys do not report their size, so the file is read as a stream.
Strings read_words(const std::string& path) {
  Strings found;
  std::ifstream file(path);
  for (std::string word; file >> word;) found.push_back(word);
  return found;
}

/// Returns the CPU quota of one cgroup, in cores. cgroup v2 has "QUOTA PERIOD" in one file, and v1 has a file for each
/// number. An unlimited quota is written as "max" or "-1".
std::optional<unsigned> quota_of(const std::string& group) {
  Strings numbers = read_words(group + "/cpu.max");
  for (const char* name : {"/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) extend(numbers, read_words(group + name));
  if (numbers.size() != 2) return std::nullopt;
  const std::uint64_t quota = parse_number(numbers[0]).value_or(0);
  const std::uint64_t period = parse_number(numbers[1]).value_or(0);
  if (quota == 0 || period == 0) return std::nullopt;
  return static_cast<unsigned>(std::min<std::uint64_t>((quota + period - 1) / period, 1024));
}

}  // namespace

std::optional<unsigned> cpu_quota(const std::string& membership, const std::string& mount) {
  std::optional<unsigned> smallest;
  for (const std::string& line : read_words(membership)) {
    const Strings fields = split(line, ":");  // hierarchy ID, controllers, cgroup path
    if (fields.size() != 3 || (!fields[1].empty() && !contains(split(fields[1], ","), "cpu"))) continue;
    // The quotas of ancestor cgroups apply too. A container's own cgroup is often the root of the mount.
    std::string group = fields[1].empty() ? mount : mount + "/cpu";
    for (const std::string& part : split(fields[2], "/")) {
      group += "/" + part;
      if (const std::optional<unsigned> quota = quota_of(group)) smallest = std::min(*quota, smallest.value_or(*quota));
    }
  }
  return smallest;
}

namespace {

unsigned usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return static_cast<unsigned>(CPU_COUNT(&cores));
  return std::max(1U, std::thread::hardware_concurrency());
}

/// Under `ulimit -v`, threads could reserve all of the address space and leave none for the work. Each reserves a stack
/// of 8 MiB, and glibc reserves up to 128 MiB more for its heap.
unsigned max_threads_for_address_space() {
  constexpr std::uint64_t kAddressSpacePerThread = 256 * kMiB;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0) return ~0U;
  return static_cast<unsigned>(std::clamp<std::uint64_t>(limit.rlim_cur / kAddressSpacePerThread, 1, ~0U));
}

}  // namespace

Workers::Workers(unsigned count) {
  if (count == 0) count = std::min(usable_cores(), cpu_quota().value_or(~0U));
  count = std::min(count, max_threads_for_address_space());
  threads_.reserve(count);
  try {
    while (threads_.size() < count) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    // Results do not depend on the number of threads, so continue with those that did start.
    if (!threads_.empty()) return;
    throw input_error("cannot start a thread: {}", error.what())
        .with_hint({"raise the limit on processes (`ulimit -u`)", "raise the limit on memory (`ulimit -v`)"});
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
