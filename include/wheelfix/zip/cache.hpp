// A cache of compressed libraries, keyed by content. It finds them in the wheels that this run has written, and in a
// directory that persists between runs. Entries are created by an atomic rename and carry a checksum, so runs need no
// lock, and a corrupt entry is only a cache miss.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::zip {

struct Compressed {
  DiskFilePtr file;
  Range data;
  std::uint32_t crc = 0;
};

/// The size and hash that identify some content.
struct Digest {
  std::uint64_t size = 0;
  Bytes sha256;
  bool operator==(const Digest&) const = default;
};

class Cache {
 public:
  /// If `directory` is empty, compressed data is reused only within this run.
  Cache(const std::string& directory, std::uint64_t max_bytes, int level);

  /// Returns true if content of this size may be cached, and so is worth hashing for a lookup.
  [[nodiscard]] bool may_contain(std::uint64_t size);
  /// Returns the content's SHA-256. Also verifies the matching cache entry, if there is one, so that `find` can return
  /// it. Leaves no file open.
  Bytes look_up(const Content& content);
  /// Returns the compressed data for a digest. The result holds the entry's file open, so it stays readable even if
  /// another run evicts it.
  std::optional<Compressed> find(const Digest& digest);
  void insert(const Digest& digest, const Compressed& compressed);
  /// Evicts the least recently used entries until the cache is within its size limit. Returns the findings since the
  /// previous call.
  Findings evict();

 private:
  [[nodiscard]] std::string path_of(const Digest& digest) const;
  bool has_valid_entry(const Digest& digest);
  std::optional<Bytes> hash_from_fingerprint(const Content& content);
  Bytes hash_and_save_fingerprint(const Content& content);
  std::optional<Compressed> find_in_this_run(const Digest& digest);
  void save(const Digest& digest, const Compressed& compressed) const;
  void report(const Finding& finding);

  std::string directory_;
  std::uint64_t max_bytes_;
  int level_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::map<std::string, Compressed>> known_;  ///< by size, then by hash
  std::map<std::string, Bytes> valid_footers_;                        ///< by path
  Findings findings_;
};

}  // namespace wheelfix::zip
