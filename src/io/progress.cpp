#include "wheelfix/io/progress.hpp"

#include <utility>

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

}  // namespace wheelfix
