// Reads the members of an archive. A single pass verifies a member, hashes it and builds an index. The index allows
// random access without unpacking, shows where the stream can be cut for splicing, and lets hashing resume just before
// the first changed byte.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::zip {

/// A position between two deflate blocks.
struct Boundary {
  std::uint64_t bit = 0;     ///< the position in the compressed stream
  std::uint64_t offset = 0;  ///< the position in the inflated bytes
  std::uint32_t crc = 0;     ///< the CRC of the inflated bytes before the boundary
};

/// A boundary, with the state that is needed to resume inflating and hashing from it.
struct Checkpoint {
  Boundary at;
  Bytes window;
  Hasher hash;
};

struct Member : Original {
  Member(OpenFilePtr archive, Entry directory_entry) : file(std::move(archive)), entry(std::move(directory_entry)) {}

  OpenFilePtr file;
  Entry entry;  ///< `entry.data` is trimmed to the end of the deflate stream
  Bytes sha256;
  bool padded = false;   ///< the deflate stream has trailing bytes, which uv rejects
  bool trusted = false;  ///< `sha256` was not verified, so the checkpoints have no hash state
  std::vector<Boundary> boundaries{};
  std::vector<Checkpoint> checkpoints{};

  /// Returns the last checkpoint at or before `offset`, or null.
  [[nodiscard]] const Checkpoint* checkpoint_before(std::uint64_t offset) const;
  /// Estimates the compressed size of a range of the inflated bytes.
  [[nodiscard]] std::uint64_t packed_size_of(Range range) const;
  void require_unchanged() const override { file->require_unchanged(); }
  [[nodiscard]] Bytes known_sha256() const override { return sha256; }
  [[nodiscard]] std::uint64_t stored_size() const override { return entry.data.size; }
  [[nodiscard]] std::uint32_t file_mode() const override { return file->mode(); }
};
using MemberPtr = std::shared_ptr<const Member>;

/// Returns the distance between checkpoints, chosen so that the index uses about the same memory for any size of
/// archive.
std::uint64_t checkpoint_spacing(const Archive& archive);

/// Inflates a member, passing its bytes to `observe`. Throws if its size or CRC does not match the entry. If one of the
/// `workers` is idle, it does the hashing. If `trusted_sha256` is given, the member is not hashed.
MemberPtr scan(const OpenFilePtr& file, const Entry& entry, std::uint64_t spacing,
               const std::function<void(ByteView)>& observe, Workers* workers = nullptr,
               const Bytes& trusted_sha256 = {});
/// Returns a member with the given hash, without inflating or verifying it.
MemberPtr trust_member(const OpenFilePtr& file, const Entry& entry, const Bytes& sha256);

Content content_of(const MemberPtr& member);
/// Returns the member that `content` was read from, even if it has been patched. Returns null if the content does not
/// come from an archive.
MemberPtr source_member(const Content& content);
/// Reads a whole member into memory. Use it only for small members.
std::string read_member(const Archive& archive, const Entry& entry);

}  // namespace wheelfix::zip
