// A value that is worked out when it is first wanted, by whichever thread wants it first.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

namespace wheelfix {

template <typename Value>
class Lazy {
 public:
  explicit Lazy(Value value) : value_(std::move(value)), ready_(true) {}
  explicit Lazy(std::function<Value()> make) : make_(std::move(make)) {}

  /// If making it throws, the next call tries again.
  const Value& get() const {
    if (ready_) return value_;
    const std::scoped_lock lock(mutex_);
    if (!ready_) {
      value_ = make_();
      make_ = nullptr;
      ready_ = true;
    }
    return value_;
  }

 private:
  mutable std::function<Value()> make_;
  mutable Value value_{};
  mutable std::atomic<bool> ready_ = false;
  mutable std::mutex mutex_;
};

}  // namespace wheelfix
