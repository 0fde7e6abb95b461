#include "wheelfix/zip/writer.hpp"

#include <zip.h>
#include <algorithm>
#include <cstring>
#include <set>

#include "wheelfix/io/output.hpp"
#include "wheelfix/io/spool.hpp"
#include "zip/feeder.hpp"

namespace wheelfix::zip {
namespace {

/// Reads the feeder's pieces, one member at a time.
class PieceStream {
 public:
  PieceStream(Feeder& feeder, Progress& progress) : feeder_(feeder), progress_(progress) {}

  void start_member() { piece_ = {}; }
  /// Returns the member's CRC, which is known only after all of its data has been read.
  [[nodiscard]] std::optional<std::uint32_t> crc() const { return piece_.crc; }

  /// Appends the rest of the member to `spool`.
  void copy_rest_to(Spool& spool) {
    while (!piece_.crc) {
      next_piece();
      spool.append(compressed_);
      spool.append(copied_, [this](std::uint64_t count) { report(count); });
    }
  }

  /// Reads part of the member. Returns 0 only at its end.
  std::size_t read(Buffer into) {
    while (compressed_.empty() && copied_.range.size == 0 && !piece_.crc) next_piece();
    const std::size_t count = std::min<std::uint64_t>(into.size(), compressed_.size() + copied_.range.size);
    if (copied_.range.size == 0) {
      std::copy_n(compressed_.begin(), count, into.begin());
      compressed_ = compressed_.subspan(count);
    } else {
      copied_.file->read(copied_.range.offset, into.first(count));
      copied_.range = {copied_.range.offset + count, copied_.range.size - count};
    }
    report(count);
    return count;
  }

 private:
  void next_piece() {
    report(piece_.content_size);
    piece_ = feeder_.next();
    compressed_ = piece_.compressed.valid() ? piece_.compressed.get() : piece_.header;
    copied_ = piece_.file ? FileRange{piece_.file->open(), piece_.range} : FileRange();
  }

  void report(std::uint64_t bytes) {
    bytes = std::min(bytes, piece_.content_size);
    piece_.content_size -= bytes;
    progress_.advance(bytes);
  }

  Feeder& feeder_;
  Progress& progress_;
  Piece piece_;
  // The unread part of the current piece:
  ByteView compressed_;
  FileRange copied_;
};

/// The state that libzip's callbacks share. They must not throw through C code, so they store any exception here.
struct WriteState {
  Spool& spool;
  PieceStream stream;
  std::uint64_t position = 0;
  const Item* reading = nullptr;
  std::vector<Range> data{};  ///< where each member's data was written
  std::exception_ptr failure{};
};

struct ItemSource {
  WriteState& state;
  const Item& item;

  zip_int64_t handle(zip_source_cmd_t command, void* data, zip_uint64_t size) const {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_OPEN:
        state.reading = &item;
        state.stream.start_member();
        state.data.push_back({state.position, 0});
        return 0;
      case ZIP_SOURCE_READ:
        return static_cast<zip_int64_t>(read({static_cast<std::uint8_t*>(data), size}));
      case ZIP_SOURCE_STAT:
        describe(*static_cast<zip_stat_t*>(data));
        return sizeof(zip_stat_t);
      default:
        return 0;
    }
  }

  /// libzip computes a member's compressed size from how much the archive has grown, so deflated bytes can bypass its 8
  /// KiB reads and go straight to the spool. Stored bytes cannot, because libzip counts them and computes their CRC.
  [[nodiscard]] std::size_t read(Buffer into) const {
    Range& data = state.data.back();
    if (item.method() == kStored) {
      const std::size_t count = state.stream.read(into);
      data.size += count;
      return count;
    }
    state.stream.copy_rest_to(state.spool);
    state.position = state.spool.size();
    data.size = state.position - data.offset;
    return 0;
  }

  /// libzip calls this twice: before reading, to decide from the size whether to use ZIP64, and afterwards for the CRC.
  void describe(zip_stat_t& status) const {
    zip_stat_init(&status);
    status.valid = ZIP_STAT_SIZE | ZIP_STAT_COMP_METHOD;
    status.size = item.content.size();
    status.comp_method = item.method();
    if (const auto crc = state.stream.crc(); crc && state.reading == &item) {
      status.valid |= ZIP_STAT_CRC;
      status.crc = *crc;
    }
  }
};

struct ArchiveSink {
  WriteState& state;

  zip_int64_t handle(zip_source_cmd_t command, void* data, zip_uint64_t size) const {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:  // an empty archive to add to
        zip_stat_init(static_cast<zip_stat_t*>(data));
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        state.spool.write_header(state.position, {static_cast<const std::uint8_t*>(data), size});
        state.position += size;
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(state.position);
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t position =
            zip_source_seek_compute_offset(state.position, state.spool.size(), data, size, nullptr);
        if (position < 0) throw input_error("cannot write the archive: libzip requested an out-of-range seek");
        state.position = static_cast<std::uint64_t>(position);
        return 0;
      }
      default:
        return 0;
    }
  }
};

template <typename Source>
zip_int64_t callback(void* user_data, void* data, zip_uint64_t size, zip_source_cmd_t command) {
  if (command == ZIP_SOURCE_ERROR) {
    zip_error_t error;
    zip_error_init_with_code(&error, ZIP_ER_CANCELLED);
    return zip_error_to_data(&error, data, size);
  }
  const Source& source = *static_cast<Source*>(user_data);
  try {
    return source.handle(command, data, size);
  } catch (...) {
    if (!source.state.failure) source.state.failure = std::current_exception();
    return -1;
  }
}

bool add_item(zip_t* archive, ItemSource& source) {
  const Item& item = source.item;
  zip_source_t* data = zip_source_function(archive, callback<ItemSource>, &source);
  const zip_int64_t added = zip_file_add(archive, std::string(item.name).c_str(), data, ZIP_FL_ENC_UTF_8);
  if (added < 0) {
    zip_source_free(data);
    return false;
  }
  const auto index = static_cast<zip_uint64_t>(added);
  return zip_set_file_compression(archive, index, item.method(), 0) == 0 &&
         zip_file_set_dostime(archive, index, item.time.time, item.time.date, 0) == 0 &&
         zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, item.mode << 16U) == 0;
}

void write_with_libzip(WriteState& state, const std::vector<Item>& items) {
  ArchiveSink sink{state};
  std::deque<ItemSource> sources;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(zip_source_function_create(callback<ArchiveSink>, &sink, nullptr), ZIP_TRUNCATE, nullptr),
      zip_discard);
  if (!archive) throw input_error("cannot write the archive: libzip failed to create it");
  const bool added = std::ranges::all_of(
      items, [&](const Item& item) { return add_item(archive.get(), sources.emplace_back(ItemSource{state, item})); });
  if (added && zip_close(archive.get()) == 0) {
    std::ignore = archive.release();  // zip_close has freed it
    return;
  }
  if (state.failure) std::rethrow_exception(state.failure);
  throw input_error("cannot write the archive: libzip failed: {}", zip_strerror(archive.get()));
}

void require_unchanged(const std::vector<Item>& items) {
  std::set<OpenFilePtr> archives;
  for (const Item& item : items) {
    const MemberPtr member = source_member(item.content);
    const bool seen = member && !archives.insert(member->file).second;
    if (item.content.original() && !seen) item.content.original()->require_unchanged();
  }
}

}  // namespace

std::uint64_t write_archive(Output output, const std::vector<Item>& items, int level, Cache& cache, Workers& workers,
                            Transaction& transaction) {
  std::uint64_t total = 0;
  for (const Item& item : items) total += item.content.size();
  workers.progress().begin("write", total);
  const std::string path = output.target();
  Spool spool(output.descriptor(), path);
  Feeder feeder(items, level, cache, workers);
  WriteState state{spool, {feeder, workers.progress()}};
  state.data.reserve(items.size());
  write_with_libzip(state, items);
  const std::vector<Digest> digests = feeder.finish();

  workers.progress().begin("commit");
  spool.finish();
  const Archive written = read_archive(output.read_back());
  const auto agrees = [](const Entry& entry, const Digest& digest) { return entry.size == digest.size; };
  if (!written.flaws.empty() || !std::ranges::equal(written.entries, digests, agrees) ||
      !std::ranges::equal(written.entries, state.data, {}, &Entry::data)) {
    throw internal_error("verification failed: the archive did not read back as it was written");
  }
  require_unchanged(items);
  transaction.put(std::move(output));

  std::vector<std::pair<Digest, Entry>> cacheable;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].cacheable() && written.entries[i].method == kDeflated)
      cacheable.emplace_back(digests[i], written.entries[i]);
  }
  transaction.after_commit([path, file = written.file, cacheable = std::move(cacheable), &cache, &workers] {
    workers.progress().begin("cache");
    const auto finished = std::make_shared<const DiskFile>(path, file->status_now());
    workers.for_each(cacheable.size(), [&](std::size_t i) {
      const auto& [digest, entry] = cacheable[i];
      cache.insert(digest, {finished, entry.data, entry.crc});
    });
  });
  return written.file->size();
}

}  // namespace wheelfix::zip
