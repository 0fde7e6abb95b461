// Hashes a stream in parallel with the code that produces it. Neither inflating nor hashing can be split across cores,
// but they can run on one core each. If a worker is idle, it hashes each batch while the caller produces the next.
// Otherwise the caller does the hashing.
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

  /// `workers` may be null. Hashing continues from the state `start`.
  explicit StreamHasher(Workers* workers, const Hasher& start = Hasher());

  void update(ByteView bytes);
  /// Records the state of the hash at the current position. `finish` returns the recorded states.
  void mark();
  Result finish();

 private:
  struct Batch {
    Bytes bytes{};
    std::vector<std::size_t> marks{};
  };
  /// The state shared with a worker, which may still use it after the StreamHasher is destroyed.
  struct Shared {
    Hasher hasher;
    std::vector<Hasher> marks{};
    Batch batch{};
    std::exception_ptr failure{};  ///< a failed batch may be partly hashed, so it must not be retried

    void hash_batch() noexcept;
  };

  void submit_batch();
  [[nodiscard]] bool is_batching() const { return job_ || !next_.bytes.empty(); }

  Workers* workers_;
  std::shared_ptr<Shared> shared_;
  /// Hashes the shared batch on whichever thread asks first, and yields that thread's ID. So the caller never waits for
  /// a task that has not started.
  std::shared_ptr<Lazy<std::thread::id>> job_;
  Batch next_;
};

}  // namespace wheelfix
