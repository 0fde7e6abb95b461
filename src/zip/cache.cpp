// Format 1: DIR/v1/SHA256-RECIPE.deflate holds a raw deflate stream and then a footer: 16 bytes of magic, the content's
// SHA-256, its size (8 bytes), its CRC (4) and the CRC of all that comes before in the file (4), little-endian.
// The `.zst` files beside those are recompressed device code (gpu/recompress.hpp), and count towards the same cap.
#include "wheelfix/zip/cache.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <tuple>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/transaction.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "wheelfix/zip/inflate.hpp"

namespace wheelfix::zip {
namespace {

constexpr std::string_view kMagic = "wheelfix cache 1";
constexpr std::string_view kSuffix = ".deflate";
constexpr std::uint64_t kFooterSize = 64;

Bytes footer(const Digest& digest, std::uint32_t content_crc, std::uint32_t stream_crc) {
  Bytes bytes(kMagic.begin(), kMagic.end());
  append(bytes, digest.sha256);
  bytes.resize(kFooterSize);
  store(bytes, 48, 8, digest.size);
  store(bytes, 56, 4, content_crc);
  store(bytes, 60, 4, crc32(stream_crc, ByteView(bytes).first(60)));
  return bytes;
}

Compressed read_entry(const std::string& path, const Digest& digest) {
  const OpenFilePtr file = OpenFile::open(path);
  if (file->size() < kFooterSize) throw damaged("it is cut short");
  const Range stream{0, file->size() - kFooterSize};
  const Bytes found = file->read({stream.end(), kFooterSize});
  const auto content_crc = static_cast<std::uint32_t>(load(found, 56, 4));
  std::uint32_t stream_crc = 0;
  wheelfix::content_of(file).open()->stream(stream, [&](ByteView piece) { stream_crc = crc32(stream_crc, piece); });
  if (found != footer(digest, content_crc, stream_crc)) throw damaged("its checksum is wrong");
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // the time of last use
  return {std::make_shared<DiskFile>(file), stream, content_crc};
}

}  // namespace

Cache::Cache(const std::string& directory, std::uint64_t most_bytes, int level)
    : directory_(directory.empty() ? "" : directory + "/v1"), most_bytes_(most_bytes), recipe_(deflate_recipe(level)) {}

bool Cache::may_hold(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  return !directory_.empty() || known_.contains(size);
}

std::optional<Compressed> Cache::find_in_this_run(const Digest& digest) {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Compressed>& same_size = known_[digest.size];
  const auto found = same_size.find(hex(digest.sha256));
  if (found == same_size.end()) return std::nullopt;
  try {
    found->second.file->require_unchanged();
    return found->second;
  } catch (const Error&) {
    same_size.erase(found);  // the wheel that held it has been moved or replaced since
    return std::nullopt;
  }
}

std::optional<Compressed> Cache::find(const Digest& digest) {
  if (std::optional<Compressed> earlier = find_in_this_run(digest)) return earlier;
  const std::string path = path_of(digest);
  if (directory_.empty() || !is_file(path)) return std::nullopt;
  try {
    Compressed entry = read_entry(path, digest);
    const std::scoped_lock lock(mutex_);
    sound_entries_.insert(path);
    return entry;
  } catch (const Error& error) {
    if (is_file(path)) warn(fmt::format("rebuilt the damaged cache entry `{}`: {}", path, error.what()));
    return std::nullopt;
  }
}

void Cache::keep(const Digest& digest, const Compressed& compressed) {
  if (const std::scoped_lock lock(mutex_); !known_[digest.size].emplace(hex(digest.sha256), compressed).second) return;
  if (directory_.empty() || compressed.data.size + kFooterSize > most_bytes_) return;
  if (const std::scoped_lock lock(mutex_); sound_entries_.contains(path_of(digest))) return;
  try {
    save(digest, compressed);
  } catch (const Error& error) {
    warn(fmt::format("the cache was not updated: {}", error.what()));
  }
}

void Cache::save(const Digest& digest, const Compressed& compressed) const {
  make_directories(directory_);
  Output output(path_of(digest));
  std::uint32_t stream_crc = 0;
  wheelfix::content_of(compressed.file->open()).open()->stream(compressed.data, [&](ByteView piece) {
    stream_crc = crc32(stream_crc, piece);
    output.write(piece);
  });
  output.write(footer(digest, compressed.crc, stream_crc));
  commit_alone(std::move(output));
}

Findings Cache::tidy() {
  std::vector<std::tuple<std::int64_t, std::int64_t, std::uint64_t, std::string>> entries;
  for (const std::string& name : list_directory(directory_)) {
    const std::string path = directory_ + "/" + name;
    struct stat status{};
    const bool is_entry = name.ends_with(kSuffix) || name.ends_with(".zst");
    if (!is_entry || stat(path.c_str(), &status) != 0) continue;
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size, path);
  }
  std::ranges::sort(entries, std::greater{});
  std::uint64_t total = 0;
  for (const auto& [seconds, nanoseconds, size, path] : entries) {
    total += size;
    if (total > most_bytes_) unlink(path.c_str());
  }
  const std::scoped_lock lock(mutex_);
  return std::exchange(findings_, {});
}

std::string Cache::path_of(const Digest& digest) const {
  return fmt::format("{}/{}-{}{}", directory_, hex(digest.sha256), recipe_, kSuffix);
}

void Cache::warn(std::string message) {
  const std::scoped_lock lock(mutex_);
  add_once(findings_, warning(Rule::cache, std::move(message)));
}

}  // namespace wheelfix::zip
