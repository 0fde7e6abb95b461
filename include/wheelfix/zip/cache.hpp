// Compressed libraries, kept by content: in the wheels that this run has written, and in a directory for later runs.
// An entry appears whole, by rename, and carries a checksum, so runs need no lock and damage is only a miss.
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

/// What identifies content.
struct Digest {
  std::uint64_t size = 0;
  Bytes sha256;
  bool operator==(const Digest&) const = default;
};

class Cache {
 public:
  /// With no `directory`, work is shared within this run only.
  Cache(const std::string& directory, std::uint64_t max_bytes, int level);

  /// Whether it is worth hashing content of this size in order to look it up.
  [[nodiscard]] bool may_contain(std::uint64_t size);
  /// Gives the content's SHA-256, and reads its entry through, if there is one, so that `find` may give that. It leaves
  /// no file open.
  Bytes look_up(const Content& content);
  /// An entry stays open for as long as the result is held, so that no other run can take it away.
  std::optional<Compressed> find(const Digest& digest);
  void insert(const Digest& digest, const Compressed& compressed);
  /// Removes the entries used longest ago, down to the cap, and tells what went wrong since the last call.
  Findings tidy();

 private:
  [[nodiscard]] std::string path_of(const Digest& digest) const;
  /// Whether there is a sound entry.
  bool has_valid_entry(const Digest& digest);
  std::optional<Bytes> hash_from_fingerprint(const Content& content);
  Bytes hash_and_save_fingerprint(const Content& content);
  std::optional<Compressed> find_in_this_run(const Digest& digest);
  void save(const Digest& digest, const Compressed& compressed) const;
  void warn(std::string message);

  std::string directory_;
  std::uint64_t max_bytes_;
  int level_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::map<std::string, Compressed>> known_;  ///< by size, then by hash
  std::map<std::string, Bytes> valid_footers_;                        ///< by path
  Findings findings_;
};

}  // namespace wheelfix::zip
