// Prepares the members' compressed bytes ahead of the thread that writes them. One thread reads and hashes, the workers
// deflate, and a bounded queue passes the pieces to the writer in order.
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

// Much of a GPU library is device code that is already compressed. Deflate takes as long on such incompressible data
// ("noise") as on any other, and saves less than 1%.

struct Run {
  Range range;
  bool is_incompressible = false;
};

/// Splits the data into alternating compressible and incompressible runs. Uses only integer arithmetic, so that the
/// result is the same on every system.
std::vector<Run> find_incompressible(ByteView data);

/// Part of a member's compressed bytes: either newly compressed data, or a range of a file. A piece with a `crc` has no
/// data, and marks the end of the member.
struct Piece {
  std::shared_future<Bytes> compressed{};
  Bytes header{};  ///< a few bytes to write before the range
  DiskFilePtr file{};
  Range range{};
  std::uint64_t content_size = 0;  ///< the number of uncompressed bytes that the piece represents
  std::optional<std::uint32_t> crc{};
  bool holds_descriptor = false;  ///< `file` was opened for this piece only
};

class Feeder {
 public:
  Feeder(const std::vector<Item>& items, int level, Cache& cache, Workers& workers);
  ~Feeder();

  /// Waits for the next piece. Rethrows any exception from the feeder thread.
  Piece next();
  /// Waits for any verification that is still running, and returns each item's digest. Call it after the last piece has
  /// been consumed. The digest of a member that was copied unchanged has no hash, because the Member already has one.
  std::vector<Digest> finish();

 private:
  void feed_all();
  void feed(const Item& item);
  void feed_compressed(const Compressed& compressed, const Digest& digest, bool holds_descriptor);
  void feed_deflated(const Content& content, Recipe recipe, const std::shared_future<Bytes>& sha256 = {});
  /// `file` is the file on disk that contains the chunk at `offset`, or null if there is none.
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
