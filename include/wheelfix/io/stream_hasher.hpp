// Neither inflating a stream nor hashing it can be split, but one core can do each. While a worker is idle, it hashes
// each batch of bytes as the caller makes the next. While none is, the caller hashes them itself.
#pragma once

#include <exception>
#include <memory>
#include <thread>
#include <vector>

#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/lazy.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix {

class StreamHasher {
 public:
  struct Result {
    Bytes sha256;
    std::vector<Hasher> marks;
  };

  /// `workers` may be null. The hash goes on from `start`.
  explicit StreamHasher(Workers* workers, const Hasher& start = Hasher());

  void update(ByteView bytes);
  /// Has the state of the hash at this point saved.
  void mark();
  Result finish();

 private:
  struct Batch {
    Bytes bytes{};
    std::vector<std::size_t> marks{};
  };
  /// What a worker uses, and may still use when the caller has given up.
  struct Shared {
    Hasher hasher;
    std::vector<Hasher> marks{};
    Batch batch{};
    std::exception_ptr failure{};  ///< part of a batch may have been hashed, so it must not be tried again

    void hash_batch() noexcept;
  };

  void submit_batch();
  [[nodiscard]] bool is_batching() const { return job_ || !next_.bytes.empty(); }

  Workers* workers_;
  std::shared_ptr<Shared> shared_;
  /// Hashes the shared batch on whichever thread asks first, and tells which that was. So the caller never waits for
  /// a task that has not started.
  std::shared_ptr<Lazy<std::thread::id>> job_;
  Batch next_;
};

}  // namespace wheelfix
