#include "zip/feeder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "wheelfix/io/limits.hpp"
#include "zip/inflate.hpp"
#include "zip/splice.hpp"

namespace wheelfix::zip {

// Deflate saves space in two ways: from byte values that are more common than others, and from repeated strings. Both
// are estimated by sampling each 16 KiB cell, and a cell is incompressible only if it shows neither.

namespace {

constexpr std::size_t kCell = 16 * kKiB;

/// Returns true if the cell's byte values are close to uniformly distributed. Two random bytes are equal with
/// probability 1/256. This allows 10% more, at which point deflate saves about 1%.
bool has_uniform_bytes(ByteView cell) {
  constexpr std::size_t kStride = 7;  // a prime, so that the samples cover every field of a table's rows
  std::array<std::uint32_t, 256> counts{};
  std::uint64_t samples = 0;
  std::uint64_t equal_pairs = 0;
  for (std::size_t at = 0; at < cell.size(); at += kStride, ++samples) equal_pairs += counts[cell[at]]++;
  const std::uint64_t pairs = samples * (samples - 1) / 2;
  return equal_pairs * 256 * 10 < pairs * 11;
}

/// Detects repeated strings by sampling the eight bytes that start at each `kMark` byte. Every occurrence of a string
/// is therefore sampled at the same positions.
class Repeats {
 public:
  bool are_rare_in(ByteView cell) {
    const std::string_view text = as_text(cell);
    std::size_t samples = 0;
    std::size_t repeated = 0;
    for (std::size_t at = text.find(kMark); at <= text.size() - 8; at = text.find(kMark, at + 1), ++samples) {
      const std::uint64_t word = load(cell, at, 8);
      if (std::exchange(recent_[word % recent_.size()], word) == word) ++repeated;
    }
    const bool are_enough = samples >= cell.size() / 256 / 4;
    return are_enough && repeated * 8 < samples;
  }

 private:
  static constexpr char kMark = '\xA7';      // any byte that is rare in headers and padding
  std::array<std::uint64_t, 509> recent_{};  ///< a sample is evicted after a few deflate windows
};

}  // namespace

std::vector<Run> find_incompressible(ByteView data) {
  std::vector<Run> runs;
  Repeats repeats;
  for (std::size_t at = 0; at < data.size(); at += kCell) {
    const ByteView cell = data.subspan(at, std::min(kCell, data.size() - at));
    const bool is_incompressible = cell.size() == kCell && has_uniform_bytes(cell) && repeats.are_rare_in(cell);
    if (runs.empty() || runs.back().is_incompressible != is_incompressible)
      runs.push_back({{at, 0}, is_incompressible});
    runs.back().range.size += cell.size();
  }
  return runs;
}

namespace {

/// A splice keeps its newly deflated bytes in memory until it is verified. If more than this would have to be deflated,
/// the whole member is deflated instead.
constexpr std::uint64_t kMaxSpliceBytes = 32 * kMiB;

/// Pieces that only refer to a range of a file use little memory, but there may be two for each of a million members.
constexpr std::size_t kMaxQueuedPieces = 4096;
/// Newly compressed pieces use up to a chunk of memory each.
constexpr std::size_t kMaxCompressedInQueue = 256;

Piece ready_piece(Bytes bytes, std::uint64_t content_size = 0) {
  std::promise<Bytes> promise;
  promise.set_value(std::move(bytes));
  return {.compressed = promise.get_future().share(), .content_size = content_size};
}

/// Reads a piece's compressed bytes without copying them, since a splice may have many megabytes of them.
class CompressedReader : public Reader {
 public:
  explicit CompressedReader(std::shared_future<Bytes> bytes) : Reader(bytes.get().size()), bytes_(std::move(bytes)) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    std::ranges::copy(slice(bytes_.get(), {offset, into.size()}), into.begin());
  }
  std::shared_future<Bytes> bytes_;
};

Content join_pieces(const OpenFilePtr& file, const std::vector<Piece>& pieces) {
  Patches stream(wheelfix::content_of(file));
  std::uint64_t size = 0;
  for (const Piece& piece : pieces) {
    if (piece.file) {
      stream.copy(std::exchange(size, size + piece.range.size), piece.range);
    } else {
      const Content compressed(piece.compressed.get().size(),
                               [bytes = piece.compressed] { return std::make_unique<CompressedReader>(bytes); });
      stream.write(std::exchange(size, size + compressed.size()), compressed);
    }
  }
  stream.resize(size);
  return std::move(stream).apply();
}

/// Opens the file on disk that `content` was read from. Returns null if there is none, or if the content is patched.
DiskFilePtr open_unmodified_file(const Content& content) {
  const auto* file = dynamic_cast<const DiskFile*>(content.original().get());
  return file != nullptr && content.is_original() ? std::make_shared<DiskFile>(file->open()) : nullptr;
}

bool can_copy(const Item& item) {
  const MemberPtr member = source_member(item.content);
  return !item.recompress && member && item.content.is_original() && member->entry.method == item.method();
}

}  // namespace

Feeder::Feeder(const std::vector<Item>& items, int level, Cache& cache, Workers& workers)
    : items_(items), level_(level), cache_(cache), workers_(workers), thread_([this] {
        try {
          feed_all();
        } catch (...) {
          const std::scoped_lock lock(mutex_);
          failure_ = std::current_exception();
          changed_.notify_all();
        }
      }) {}

Feeder::~Feeder() {
  {
    const std::scoped_lock lock(mutex_);
    abandoned_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

Piece Feeder::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return failure_ || !queue_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
  Piece piece = std::move(queue_.front());
  queue_.pop_front();
  if (piece.compressed.valid()) --compressed_in_queue_;
  if (piece.holds_descriptor) --descriptors_in_queue_;
  if (piece.compressed.valid() || piece.holds_descriptor || queue_.size() == kMaxQueuedPieces / 2)
    changed_.notify_all();
  return piece;
}

std::vector<Digest> Feeder::finish() {
  thread_.join();
  if (failure_) std::rethrow_exception(failure_);
  collect_digests();
  return std::move(digests_);
}

void Feeder::push(Piece piece) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return abandoned_ || queue_.size() < kMaxQueuedPieces; });
  if (piece.compressed.valid()) {
    // Queue enough chunks to keep the workers busy while a long incompressible run is written to disk.
    const std::size_t max_compressed = std::min(8 + (16 * workers_.count()), kMaxCompressedInQueue);
    changed_.wait(lock, [&] { return abandoned_ || compressed_in_queue_ < max_compressed; });
    ++compressed_in_queue_;
  }
  if (piece.holds_descriptor) {
    changed_.wait(lock, [this] { return abandoned_ || descriptors_in_queue_ < 4; });
    ++descriptors_in_queue_;
  }
  if (abandoned_) throw input_error("writing the archive was cancelled");
  queue_.push_back(std::move(piece));
  changed_.notify_all();
}

const std::vector<Digest>& Feeder::collect_digests() {
  for (auto& [index, hash] : std::exchange(pending_hashes_, {})) digests_[index].sha256 = hash.get();
  return digests_;
}

void Feeder::feed_all() {
  digests_.reserve(items_.size());
  for (const Item& item : items_) with_context(item.name, [&] { feed(item); });
}

void Feeder::feed(const Item& item) {
  const std::uint64_t size = item.content.size();
  const Digest digest = item.sha256.valid() && cache_.may_contain(size) ? Digest{size, item.sha256.get()} : Digest{};
  if (item.summarise) {
    feed_deflated(item.summarise(collect_digests()), {level_});
  } else if (can_copy(item)) {
    // The Member already has the hash, so the digest does not store a second copy.
    const MemberPtr member = source_member(item.content);
    feed_compressed({std::make_shared<DiskFile>(member->file), member->entry.data, member->entry.crc},
                    {member->entry.size, {}}, false);
  } else if (const auto cached = digest.size == 0 ? std::nullopt : cache_.find(digest)) {
    feed_compressed(*cached, digest, true);
  } else if (item.cacheable()) {
    feed_deflated(item.content, Recipe::for_library(level_, size), item.sha256);
  } else if (!feed_spliced(item)) {
    feed_deflated(item.content, {level_});
  }
}

void Feeder::feed_compressed(const Compressed& compressed, const Digest& digest, bool holds_descriptor) {
  digests_.push_back(digest);
  push({.file = compressed.file,
        .range = compressed.data,
        .content_size = digest.size,
        .holds_descriptor = holds_descriptor});
  push({.crc = compressed.crc});
}

Piece Feeder::deflate(Bytes chunk, Recipe recipe, bool last) {
  const std::uint64_t content_size = chunk.size();
  auto task = [chunk = std::move(chunk), recipe, last] { return deflate_chunk(chunk, recipe, last); };
  // A chunk uses more memory before it is deflated than after, so limit how many can wait for a worker.
  if (being_deflated_.size() == 4 + (2 * workers_.count())) {
    being_deflated_.front().wait();
    being_deflated_.pop_front();
  }
  return {.compressed = being_deflated_.emplace_back(workers_.submit(std::move(task))), .content_size = content_size};
}

/// Queues a run that a worker or the writer will read from `file` again, so that it uses no memory while it waits.
void Feeder::feed_run_of_file(const DiskFilePtr& file, Run run, Recipe recipe, bool last) {
  if (!run.is_incompressible) {
    auto task = [file, run, recipe, last] { return deflate_chunk(file->open()->read(run.range), recipe, last); };
    return push({.compressed = workers_.submit(std::move(task)).share(), .content_size = run.range.size});
  }
  for (StoredBlock& block : stored_blocks(run.range, last))
    push({.header = std::move(block.header), .file = file, .range = block.data, .content_size = block.data.size});
}

void Feeder::feed_run_of_chunk(ByteView chunk, Run run, Recipe recipe, bool last) {
  const ByteView data = slice(chunk, run.range);
  if (!run.is_incompressible) return push(deflate({data.begin(), data.end()}, recipe, last));
  Bytes stream;
  for (const StoredBlock& block : stored_blocks(run.range, last)) {
    append(stream, block.header);
    append(stream, slice(chunk, block.data));
  }
  push(ready_piece(std::move(stream), data.size()));
}

void Feeder::feed_runs(ByteView chunk, std::uint64_t offset, const DiskFilePtr& file, Recipe recipe, bool last) {
  for (const Run& run : find_incompressible(chunk)) {
    const bool ends_stream = last && run.range.end() == chunk.size();
    if (file) {
      feed_run_of_file(file, {{offset + run.range.offset, run.range.size}, run.is_incompressible}, recipe, ends_stream);
    } else {
      feed_run_of_chunk(chunk, run, recipe, ends_stream);
    }
  }
}

void Feeder::feed_deflated(const Content& content, Recipe recipe, const std::shared_future<Bytes>& sha256) {
  const auto reader = content.open();
  const DiskFilePtr file = recipe.is_quick ? open_unmodified_file(content) : nullptr;
  Hasher hash;
  std::uint32_t crc = 0;
  Bytes chunk;
  for (std::uint64_t at = 0; at < content.size(); at += kChunk) {
    chunk.resize(std::min(kChunk, content.size() - at));
    reader->read(at, chunk);
    if (!sha256.valid()) hash.update(chunk);
    crc = crc32(crc, chunk);
    const bool last = at + kChunk >= content.size();
    if (recipe.is_quick) {
      feed_runs(chunk, at, file, recipe, last);
      continue;
    }
    Piece piece = deflate(std::exchange(chunk, {}), recipe, last);
    // Content that was generated in memory, such as a long RECORD, would be held twice if all its chunks were queued.
    if (!content.original() && content.size() > kChunk) piece.compressed.wait();
    push(std::move(piece));
  }
  if (sha256.valid()) pending_hashes_.emplace_back(digests_.size(), sha256);
  digests_.push_back({content.size(), sha256.valid() ? Bytes() : hash.finish()});
  push({.crc = crc});
}

bool Feeder::feed_spliced(const Item& item) {
  const MemberPtr original = source_member(item.content);
  if (item.recompress || !original || original->entry.method != kDeflated) return false;
  const std::uint64_t size = item.content.size();
  const std::vector<SpliceRange> ranges = plan_splice(*original, item.content);
  std::uint64_t to_deflate = 0;
  for (const SpliceRange& part : ranges) to_deflate += part.kept ? 0 : part.range.size;
  if (to_deflate == size || to_deflate > kMaxSpliceBytes) return false;

  const auto reader = item.content.open();
  std::vector<Piece> pieces;
  const auto emit = [&](Piece piece) { push(pieces.emplace_back(std::move(piece))); };
  std::uint32_t crc = 0;
  for (const auto& [range, kept] : ranges) {
    if (kept) {
      ReusedBlocks blocks = cut_out(*original, kept->bits);
      emit(ready_piece(std::move(blocks.before)));
      emit({.file = std::make_shared<DiskFile>(original->file), .range = blocks.bytes, .content_size = range.size});
      emit(ready_piece(std::move(blocks.after)));
      crc = crc32_join(crc, kept->crc, range.size);
      continue;
    }
    for (std::uint64_t at = range.offset; at < range.end(); at += kChunk) {
      Bytes chunk = reader->read({at, std::min(kChunk, range.end() - at)});
      crc = crc32(crc, chunk);
      const bool last = at + chunk.size() == size;
      emit(deflate(std::move(chunk), {level_}, last));
    }
  }
  push({.crc = crc});

  const std::uint64_t first_seam = ranges.front().kept ? ranges.front().range.end() - 1 : 0;
  auto check = [name = std::string(item.name), original, pieces = std::move(pieces), first_seam, size, crc,
                workers = &workers_] {
    return with_context(name, [&] {
      return verify_splice(*original, first_seam, *join_pieces(original->file, pieces).open(), size, crc, workers);
    });
  };
  pending_hashes_.emplace_back(digests_.size(), workers_.submit(std::move(check)));
  digests_.push_back({size, {}});
  return true;
}

}  // namespace wheelfix::zip
