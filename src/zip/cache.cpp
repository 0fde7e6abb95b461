// Cache format 1: DIR/v1/SHA256-RECIPE.deflate holds a raw deflate stream and then a footer: 16 bytes of magic, the
// content's SHA-256, its size (8 bytes), its CRC (4) and the CRC of all preceding bytes of the file (4), little-endian.
// The directory holds two other kinds of file, which count towards the same size limit: SHA256-SIZE.fingerprint
// (zip/fingerprint.hpp), and `.zst`, which is recompressed device code (gpu/rewriting.hpp).
#include "wheelfix/zip/cache.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <regex>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/transaction.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "zip/fingerprint.hpp"
#include "zip/inflate.hpp"

namespace wheelfix::zip {
namespace {

constexpr std::string_view kMagic = "wheelfix cache 1";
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

/// Returns true if `name` is that of a cache file of any kind. The directory may also contain the user's own files.
bool is_entry_name(const std::string& name) {
  static const std::regex kName(
      R"([0-9a-f]{64}-(r\d+-libdeflate[\d.]+-z\d+\.deflate|zstd[\d.]+-\d+\.zst|\d+\.fingerprint))");
  return std::regex_match(name, kName);
}

Bytes read_footer(const OpenFile& file) {
  if (file.size() < kFooterSize) throw input_error("the file is truncated");
  return file.read({file.size() - kFooterSize, kFooterSize});
}

std::string fingerprint_suffix(const Content& content) { return fmt::format("-{}.fingerprint", content.size()); }

void mark_as_used(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

/// Verifies an entry, marks it as used, and returns its footer. Throws if the entry is corrupt.
Bytes check_entry(const std::string& path, const Digest& digest) {
  const OpenFilePtr file = OpenFile::open(path);
  Bytes found = read_footer(*file);
  std::uint32_t stream_crc = 0;
  wheelfix::content_of(file).open()->stream({0, file->size() - kFooterSize},
                                            [&](ByteView piece) { stream_crc = crc32(stream_crc, piece); });
  if (found != footer(digest, static_cast<std::uint32_t>(load(found, 56, 4)), stream_crc))
    throw input_error("checksum mismatch");
  mark_as_used(path);
  return found;
}

struct CacheFile {
  std::pair<std::int64_t, std::int64_t> last_used;
  std::uint64_t size;
  std::string path;
};

/// Returns the cache files whose names end with `suffix`, most recently used first.
std::vector<CacheFile> list_entries(const std::string& directory, std::string_view suffix = "") {
  std::vector<CacheFile> entries;
  for (const std::string& name : list_directory(directory)) {
    if (!name.ends_with(suffix) || !is_entry_name(name)) continue;
    const std::string path = directory + "/" + name;
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    entries.push_back(
        {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, static_cast<std::uint64_t>(status.st_size), path});
  }
  std::ranges::stable_sort(entries, std::greater{}, &CacheFile::last_used);
  return entries;
}

Finding update_failed(const Error& error) {
  return warning(Rule::cache, fmt::format("the cache was not updated: {}", error.what()),
                 "set `--cache` to a writable directory with enough free space");
}

}  // namespace

Cache::Cache(const std::string& directory, std::uint64_t max_bytes, int level)
    : directory_(directory.empty() ? "" : directory + "/v1"), max_bytes_(max_bytes), level_(level) {}

bool Cache::may_contain(std::uint64_t size) {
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
    same_size.erase(found);  // the wheel that contained it has since been moved or replaced
    return std::nullopt;
  }
}

Bytes Cache::look_up(const Content& content) {
  const bool is_worth_a_fingerprint = !directory_.empty() && content.size() >= kLargeLibrary;
  if (std::optional<Bytes> known = is_worth_a_fingerprint ? hash_from_fingerprint(content) : std::nullopt)
    return *known;
  const Digest digest{content.size(), is_worth_a_fingerprint ? hash_and_save_fingerprint(content) : hash_of(content)};
  has_valid_entry(digest);
  return digest.sha256;
}

/// Returns the SHA-256 from a stored fingerprint that matches the content. A fingerprint is used only if its cache
/// entry exists too, so a new entry is always stored under a computed hash.
std::optional<Bytes> Cache::hash_from_fingerprint(const Content& content) {
  constexpr std::size_t kMaxCandidates = 3;  // trying a candidate reads the whole library
  std::vector<CacheFile> candidates = list_entries(directory_, fingerprint_suffix(content));
  candidates.resize(std::min(candidates.size(), kMaxCandidates));
  for (const CacheFile& candidate : candidates) {
    const std::optional<Fingerprint> known = read_fingerprint(candidate.path);
    if (!known || !known->identifies(content) || !has_valid_entry({content.size(), known->sha256})) continue;
    mark_as_used(candidate.path);
    return known->sha256;
  }
  return std::nullopt;
}

Bytes Cache::hash_and_save_fingerprint(const Content& content) {
  const Fingerprint computed = compute_fingerprint(content);
  try {
    make_directories(directory_);
    write_fingerprint(computed, fmt::format("{}/{}{}", directory_, hex(computed.sha256), fingerprint_suffix(content)));
  } catch (const Error& error) {
    report(update_failed(error));
  }
  return computed.sha256;
}

bool Cache::has_valid_entry(const Digest& digest) {
  const std::string path = path_of(digest);
  if (find_in_this_run(digest)) return true;
  if (directory_.empty() || !is_file(path)) return false;
  try {
    Bytes found = check_entry(path, digest);
    const std::scoped_lock lock(mutex_);
    valid_footers_[path] = std::move(found);
    return true;
  } catch (const Error& error) {
    if (is_file(path)) {
      report(note(Rule::cache, fmt::format("rebuilt the corrupt cache entry `{}`: {}", path, error.what()))
                 .only_if_verbose());
    }
    return false;
  }
}

std::optional<Compressed> Cache::find(const Digest& digest) {
  if (std::optional<Compressed> earlier = find_in_this_run(digest)) return earlier;
  const std::scoped_lock lock(mutex_);
  const auto checked = valid_footers_.find(path_of(digest));
  if (checked == valid_footers_.end()) return std::nullopt;
  try {
    const OpenFilePtr file = OpenFile::open(checked->first);
    if (read_footer(*file) != checked->second) throw input_error("the cache entry changed after it was verified");
    return Compressed{std::make_shared<DiskFile>(file),
                      {0, file->size() - kFooterSize},
                      static_cast<std::uint32_t>(load(checked->second, 56, 4))};
  } catch (const Error&) {
    valid_footers_.erase(checked);  // another run has removed or replaced the entry
    return std::nullopt;
  }
}

void Cache::insert(const Digest& digest, const Compressed& compressed) {
  if (const std::scoped_lock lock(mutex_); !known_[digest.size].emplace(hex(digest.sha256), compressed).second) return;
  if (directory_.empty() || compressed.data.size + kFooterSize > max_bytes_) return;
  if (const std::scoped_lock lock(mutex_); valid_footers_.contains(path_of(digest))) return;
  try {
    save(digest, compressed);
  } catch (const Error& error) {
    report(update_failed(error));
  }
}

void Cache::save(const Digest& digest, const Compressed& compressed) const {
  make_directories(directory_);
  Output output(path_of(digest), compressed.file->file_mode() | 0600U);
  std::uint32_t stream_crc = 0;
  wheelfix::content_of(compressed.file->open()).open()->stream(compressed.data, [&](ByteView piece) {
    stream_crc = crc32(stream_crc, piece);
    output.write(piece);
  });
  output.write(footer(digest, compressed.crc, stream_crc));
  commit_alone(std::move(output));
}

Findings Cache::evict() {
  std::uint64_t total = 0;
  for (const CacheFile& entry : list_entries(directory_)) {
    total += entry.size;
    if (total > max_bytes_) unlink(entry.path.c_str());
  }
  const std::scoped_lock lock(mutex_);
  return std::exchange(findings_, {});
}

std::string Cache::path_of(const Digest& digest) const {
  return fmt::format("{}/{}-{}.deflate", directory_, hex(digest.sha256),
                     Recipe::for_library(level_, digest.size).name());
}

void Cache::report(const Finding& finding) {
  const std::scoped_lock lock(mutex_);
  add_once(findings_, finding);
}

}  // namespace wheelfix::zip
