// Gets members' compressed bytes ready ahead of the thread that writes them. One thread reads and hashes, workers
// deflate, and a queue of bounded weight hands the pieces over in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::zip {

// Much of a GPU library is device code that is compressed already. Deflate takes as long over such noise as over
// anything else, and gains under a hundredth.

struct Run {
  Range range;
  bool is_noise = false;
};

/// Divides the data into runs that are noise and runs that are not, in turn. It uses integers alone, so that every
/// machine divides alike.
std::vector<Run> find_incompressible(ByteView data);

/// Some of a member's compressed bytes: fresh ones, or a range of a file. One with a `crc` ends the member instead.
struct Piece {
  std::shared_future<Bytes> compressed{};
  Bytes header{};  ///< a few bytes that go before the range
  DiskFilePtr file{};
  Range range{};
  std::uint64_t content_size = 0;  ///< how much of the content it stands for
  std::optional<std::uint32_t> crc{};
  bool holds_descriptor = false;  ///< its file was opened for this piece alone
};

class Feeder {
 public:
  Feeder(const std::vector<Item>& items, int level, Cache& cache, Workers& workers);
  ~Feeder();

  /// Waits for the next piece. Throws what the feeding thread threw.
  Piece next();
  /// Once all pieces are taken: waits for the checks still running, and returns each item's digest.
  /// That of a member which was copied whole has no hash, since the member has one.
  std::vector<Digest> finish();

 private:
  void feed_all();
  void feed(const Item& item);
  void feed_compressed(const Compressed& compressed, const Digest& digest, bool holds_descriptor);
  void feed_deflated(const Content& content, Recipe recipe, const std::shared_future<Bytes>& sha256 = {});
  /// `file` is the one that has the chunk at `offset`, if any has.
  void feed_runs(ByteView chunk, std::uint64_t offset, const DiskFilePtr& file, Recipe recipe, bool last);
  void feed_run_of_file(const DiskFilePtr& file, Run run, Recipe recipe, bool last);
  void feed_run_of_chunk(ByteView chunk, Run run, Recipe recipe, bool last);
  bool feed_spliced(const Item& item);
  Piece deflate(Bytes chunk, Recipe recipe, bool last);
  void push(Piece piece);
  const std::vector<Digest>& collect_digests();

  const std::vector<Item>& items_;
  int level_;
  Cache& cache_;
  Workers& workers_;
  std::vector<Digest> digests_;
  std::vector<std::pair<std::size_t, std::shared_future<Bytes>>> pending_hashes_;
  std::deque<std::shared_future<Bytes>> being_deflated_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Piece> queue_;
  std::size_t compressed_in_queue_ = 0;
  std::size_t descriptors_in_queue_ = 0;
  bool abandoned_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace wheelfix::zip
