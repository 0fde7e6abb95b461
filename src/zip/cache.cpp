// Format 1: DIR/v1/SHA256-RECIPE.deflate holds a raw deflate stream and then a footer: 16 bytes of magic, the content's
// SHA-256, its size (8 bytes), its CRC (4) and the CRC of all that comes before in the file (4), little-endian.
// The `.zst` files beside those are recompressed device code (gpu/recompress.hpp), and count towards the same cap.
#include "wheelfix/zip/cache.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <tuple>

#include <regex>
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

/// Whether a file has the name that we give to an entry of either kind. The directory may hold the user's files too.
bool is_entry_name(const std::string& name) {
  static const std::regex kName(R"([0-9a-f]{64}-(r\d+-libdeflate[\d.]+-z\d+\.deflate|zstd[\d.]+-\d+\.zst))");
  return std::regex_match(name, kName);
}

Bytes read_footer(const OpenFile& file) {
  if (file.size() < kFooterSize) throw damaged("it is cut short");
  return file.read({file.size() - kFooterSize, kFooterSize});
}

/// Returns the footer of a sound entry.
Bytes check_entry(const std::string& path, const Digest& digest) {
  const OpenFilePtr file = OpenFile::open(path);
  Bytes found = read_footer(*file);
  std::uint32_t stream_crc = 0;
  wheelfix::content_of(file).open()->stream({0, file->size() - kFooterSize},
                                            [&](ByteView piece) { stream_crc = crc32(stream_crc, piece); });
  if (found != footer(digest, static_cast<std::uint32_t>(load(found, 56, 4)), stream_crc))
    throw damaged("its checksum is wrong");
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // the time of last use
  return found;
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

void Cache::check(const Digest& digest) {
  const std::string path = path_of(digest);
  if (find_in_this_run(digest) || directory_.empty() || !is_file(path)) return;
  try {
    Bytes found = check_entry(path, digest);
    const std::scoped_lock lock(mutex_);
    sound_footers_[path] = std::move(found);
  } catch (const Error& error) {
    if (is_file(path)) warn(fmt::format("rebuilt the damaged cache entry `{}`: {}", path, error.what()));
  }
}

std::optional<Compressed> Cache::find(const Digest& digest) {
  if (std::optional<Compressed> earlier = find_in_this_run(digest)) return earlier;
  const std::scoped_lock lock(mutex_);
  const auto sound = sound_footers_.find(path_of(digest));
  if (sound == sound_footers_.end()) return std::nullopt;
  try {
    const OpenFilePtr file = OpenFile::open(sound->first);
    if (read_footer(*file) != sound->second) throw damaged("it is not the entry that was checked");
    return Compressed{std::make_shared<DiskFile>(file),
                      {0, file->size() - kFooterSize},
                      static_cast<std::uint32_t>(load(sound->second, 56, 4))};
  } catch (const Error&) {
    sound_footers_.erase(sound);  // another run has removed or replaced it since
    return std::nullopt;
  }
}

void Cache::keep(const Digest& digest, const Compressed& compressed) {
  if (const std::scoped_lock lock(mutex_); !known_[digest.size].emplace(hex(digest.sha256), compressed).second) return;
  if (directory_.empty() || compressed.data.size + kFooterSize > most_bytes_) return;
  if (const std::scoped_lock lock(mutex_); sound_footers_.contains(path_of(digest))) return;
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
    if (!is_entry_name(name) || lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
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
