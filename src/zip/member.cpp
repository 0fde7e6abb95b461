#include "wheelfix/zip/member.hpp"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <string>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/stream_hasher.hpp"
#include "wheelfix/zip/archive.hpp"
#include "zip/errors.hpp"
#include "zip/inflate.hpp"

namespace wheelfix::zip {
namespace {

// PyPI rejects members compressed with bzip2, LZMA, xz or zstd. They are decoded with libzip, and deflated on output.

/// Opening an archive reads its whole directory, so each thread keeps the last one open.
std::shared_ptr<zip_t> open_archive(const OpenFilePtr& file) {
  thread_local OpenFilePtr last;
  thread_local std::shared_ptr<zip_t> archive;
  if (last != file) archive.reset(zip_open(file->path().c_str(), ZIP_RDONLY, nullptr), zip_discard);
  last = file;
  return archive;
}

class LibzipReader : public Reader {
 public:
  LibzipReader(const OpenFilePtr& archive, const Entry& entry)
      : Reader(entry.size), index_(entry.index), archive_(open_archive(archive)) {
    if (zip_compression_method_supported(entry.method, 0) == 0) {
      throw input_error("unsupported compression method {}", entry.method)
          .with_hint("repack the wheel with deflate compression");
    }
    if (!archive_) throw input_error("cannot decompress: libzip failed to open the archive");
  }

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    if (!file_ || offset < position_) {
      file_.reset(zip_fopen_index(archive_.get(), index_, 0));
      if (!file_) throw input_error("cannot decompress: {}", zip_strerror(archive_.get()));
      position_ = 0;
    }
    for (Bytes skipped; position_ < offset;) {
      skipped.resize(std::min(offset - position_, 256 * kKiB));
      next(skipped);
    }
    next(into);
    std::uint8_t more = 0;
    if (position_ == size() && zip_fread(file_.get(), &more, 1) != 0)
      throw input_error("corrupt zip entry: size or CRC does not match the central directory");
  }

  void next(Buffer into) {
    if (zip_fread(file_.get(), into.data(), into.size()) != static_cast<zip_int64_t>(into.size())) {
      const bool is_short = zip_error_code_zip(zip_file_get_error(file_.get())) == ZIP_ER_OK;
      throw input_error("cannot decompress: {}", is_short ? "the data is truncated" : zip_file_strerror(file_.get()));
    }
    position_ += into.size();
  }

  std::uint64_t index_;
  std::shared_ptr<zip_t> archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  std::uint64_t position_ = 0;
};

std::unique_ptr<Reader> open_with_libzip(const OpenFilePtr& archive, const Entry& entry) {
  return std::make_unique<LibzipReader>(archive, entry);
}

/// Gives random access to a deflated member, by inflating from the nearest checkpoint or from where the last read
/// ended.
class InflatingReader : public Reader {
 public:
  explicit InflatingReader(MemberPtr member)
      : Reader(member->entry.size), member_(std::move(member)), archive_(wheelfix::content_of(member_->file).open()) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    const Checkpoint* start = member_->checkpoint_before(offset);
    if (!inflater_ || offset < position_ || (start != nullptr && start->at.offset > position_)) {
      const Boundary at = start == nullptr ? Boundary{} : start->at;
      inflater_ = std::make_unique<Inflater>(*archive_, member_->entry.data, at.bit,
                                             start == nullptr ? ByteView{} : start->window);
      position_ = at.offset;
    }
    for (; position_ < offset; position_ += skipped_.size()) {
      skipped_.resize(std::min(offset - position_, 256 * kKiB));
      inflater_->read(skipped_);
    }
    inflater_->read(into);
    position_ += into.size();
  }

  MemberPtr member_;
  std::unique_ptr<Reader> archive_;
  std::unique_ptr<Inflater> inflater_;
  std::uint64_t position_ = 0;
  Bytes skipped_;
};

class StoredReader : public Reader {
 public:
  explicit StoredReader(MemberPtr member) : Reader(member->entry.size), member_(std::move(member)) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    member_->file->read(member_->entry.data.offset + offset, into);
  }
  MemberPtr member_;
};

/// The running totals of a scan.
struct ScanTotals {
  std::uint64_t expected_size;
  const std::function<void(ByteView)>& observe;
  std::optional<StreamHasher> hash{};
  Boundary at{};

  void add(ByteView bytes) {
    at.offset += bytes.size();
    if (at.offset > expected_size)
      throw input_error("corrupt zip entry: larger than the {} bytes listed in the central directory", expected_size);
    at.crc = crc32(at.crc, bytes);
    if (hash) hash->update(bytes);
    observe(bytes);
  }
};

void scan_deflated(Member& member, std::uint64_t spacing, ScanTotals& totals) {
  const auto archive = wheelfix::content_of(member.file).open();
  Inflater inflater(*archive, member.entry.data);
  Bytes buffer(std::min(member.entry.size + 1, 256 * kKiB));
  std::uint64_t last_boundary = 0;
  std::uint64_t last_checkpoint = 0;
  while (!inflater.is_finished()) {
    totals.add(ByteView(buffer).first(inflater.step(buffer)));
    if (!inflater.at_block_end() || inflater.is_finished() || totals.at.offset - last_boundary < spacing / 128)
      continue;
    totals.at.bit = inflater.bit();
    member.boundaries.push_back(totals.at);
    last_boundary = totals.at.offset;
    if (totals.at.offset - last_checkpoint < spacing) continue;
    member.checkpoints.push_back({totals.at, inflater.window(), Hasher()});
    if (totals.hash) totals.hash->mark();
    last_checkpoint = totals.at.offset;
  }
  const std::uint64_t used = (inflater.bit() + 7) / 8;
  member.padded = used != member.entry.data.size;
  member.entry.data.size = used;
}

}  // namespace

const Checkpoint* Member::checkpoint_before(std::uint64_t offset) const {
  const auto after =
      std::ranges::upper_bound(checkpoints, offset, {}, [](const auto& checkpoint) { return checkpoint.at.offset; });
  return after == checkpoints.begin() ? nullptr : &*std::prev(after);
}

std::uint64_t Member::packed_size_of(Range range) const {
  // Assume a uniform compression ratio between two boundaries.
  const auto bit_at = [this](std::uint64_t offset) {
    const auto after = std::ranges::upper_bound(boundaries, offset, {}, &Boundary::offset);
    const Boundary low = after == boundaries.begin() ? Boundary{} : *std::prev(after);
    const Boundary high = after == boundaries.end() ? Boundary{entry.data.size * 8, entry.size} : *after;
    const double share = static_cast<double>(offset - low.offset) /
                         static_cast<double>(std::max<std::uint64_t>(high.offset - low.offset, 1));
    return static_cast<double>(low.bit) + (share * static_cast<double>(high.bit - low.bit));
  };
  return static_cast<std::uint64_t>((bit_at(range.end()) - bit_at(range.offset)) / 8);
}

std::uint64_t checkpoint_spacing(const Archive& archive) {
  std::uint64_t total = 0;
  for (const Entry& entry : archive.entries) total += entry.size;
  return std::max(2 * kMiB, total / 512);
}

MemberPtr scan(const OpenFilePtr& file, const Entry& entry, std::uint64_t spacing,
               const std::function<void(ByteView)>& observe, Workers* workers, const Bytes& trusted_sha256) try {
  const auto member = std::make_shared<Member>(file, entry);
  ScanTotals totals{entry.size, observe};
  if (trusted_sha256.empty()) totals.hash.emplace(workers);
  if (entry.method == kStored && entry.size != entry.data.size)
    throw input_error(
        "corrupt zip entry: stored without compression, but the compressed and uncompressed sizes differ");
  if (entry.method == kDeflated) {
    scan_deflated(*member, spacing, totals);
  } else {
    content_of(member).open()->stream({0, entry.size}, [&](ByteView piece) { totals.add(piece); });
  }
  if (totals.at.offset != entry.size) {
    throw input_error("corrupt zip entry: has {} bytes, not the {} listed in the central directory", totals.at.offset,
                      entry.size);
  }
  if (totals.at.crc != entry.crc) throw input_error("corrupt zip entry: CRC mismatch");
  if (totals.hash) {
    const StreamHasher::Result hashed = totals.hash->finish();
    member->sha256 = hashed.sha256;
    for (std::size_t i = 0; i < hashed.marks.size(); ++i) member->checkpoints[i].hash = hashed.marks[i];
  } else {
    member->sha256 = trusted_sha256;
    member->trusted = true;
  }
  return member;
} catch (const Error& error) {
  throw with_corruption_hints(error);
}

MemberPtr trust_member(const OpenFilePtr& file, const Entry& entry, const Bytes& sha256) {
  const auto member = std::make_shared<Member>(file, entry);
  member->sha256 = sha256;
  member->trusted = true;
  return member;
}

Content content_of(const MemberPtr& member) {
  const auto open = [member]() -> std::unique_ptr<Reader> {
    if (member->entry.method == kDeflated) return std::make_unique<InflatingReader>(member);
    if (member->entry.method == kStored) return std::make_unique<StoredReader>(member);
    return open_with_libzip(member->file, member->entry);
  };
  return {member->entry.size, open, member};
}

MemberPtr source_member(const Content& content) { return std::dynamic_pointer_cast<const Member>(content.original()); }

std::string read_member(const Archive& archive, const Entry& entry) {
  std::string text;
  scan(archive.file, entry, kGiB, [&](ByteView piece) { text += as_text(piece); });
  return text;
}

}  // namespace wheelfix::zip
