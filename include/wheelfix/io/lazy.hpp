// A value that is computed on first use, by whichever thread asks for it first.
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

  /// Returns the value. If computing it throws, the next call tries again.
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
  /// Allocated separately to save memory: every file in a wheel has a Lazy, and most of those are created with a value.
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
