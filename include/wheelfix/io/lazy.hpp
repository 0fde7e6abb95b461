// A value that is worked out when it is first wanted, by whichever thread wants it first.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

namespace wheelfix {

template <typename Value>
class Lazy {
 public:
  explicit Lazy(Value value) : value_(std::move(value)), ready_(true) {}
  explicit Lazy(std::function<Value()> make) : maker_(std::make_unique<Maker>(std::move(make))) {}

  /// If making it throws, the next call tries again.
  const Value& get() const {
    if (ready_) return value_;
    const std::scoped_lock lock(maker_->mutex);
    if (!ready_) {
      value_ = maker_->make();
      maker_->make = nullptr;
      ready_ = true;
    }
    return value_;
  }

 private:
  /// It stands apart, since each member of a wheel has a Lazy, and mostly one that is ready.
  struct Maker {
    explicit Maker(std::function<Value()> factory) : make(std::move(factory)) {}

    std::function<Value()> make;
    std::mutex mutex;
  };

  std::unique_ptr<Maker> maker_;
  mutable Value value_{};
  mutable std::atomic<bool> ready_ = false;
};

}  // namespace wheelfix
