#include "wheelfix/io/stream_hasher.hpp"

#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

/// A batch is large enough that waking a worker costs little compared with hashing it.
constexpr std::size_t kBatchSize = kMiB;

}  // namespace

StreamHasher::StreamHasher(Workers* workers, const Hasher& start)
    : workers_(workers), shared_(std::make_shared<Shared>(start)) {}

void StreamHasher::Shared::hash_batch() noexcept {
  try {
    std::size_t done = 0;
    for (const std::size_t mark : batch.marks) {
      hasher.update(ByteView(batch.bytes).subspan(done, mark - done));
      marks.push_back(hasher);
      done = mark;
    }
    hasher.update(ByteView(batch.bytes).subspan(done));
  } catch (...) {
    failure = std::current_exception();
  }
  batch.bytes.clear();
  batch.marks.clear();
}

void StreamHasher::update(ByteView bytes) {
  if (!is_batching() && (workers_ == nullptr || !workers_->has_idle())) return shared_->hasher.update(bytes);
  append(next_.bytes, bytes);
  if (next_.bytes.size() >= kBatchSize) submit_batch();
}

void StreamHasher::mark() {
  if (is_batching()) {
    next_.marks.push_back(next_.bytes.size());
  } else {
    shared_->marks.push_back(shared_->hasher);
  }
}

void StreamHasher::submit_batch() {
  const bool workers_are_busy = job_ && job_->get() == std::this_thread::get_id();
  job_ = nullptr;
  std::swap(shared_->batch, next_);
  if (workers_are_busy) return shared_->hash_batch();
  job_ = std::make_shared<Lazy<std::thread::id>>([shared = shared_] {
    shared->hash_batch();
    return std::this_thread::get_id();
  });
  workers_->submit([job = job_] { return job->get(); });
}

StreamHasher::Result StreamHasher::finish() {
  if (job_) job_->get();
  std::swap(shared_->batch, next_);
  shared_->hash_batch();
  if (shared_->failure) std::rethrow_exception(shared_->failure);
  return {shared_->hasher.finish(), std::move(shared_->marks)};
}

}  // namespace wheelfix
