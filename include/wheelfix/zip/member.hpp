// One pass over a member checks it, hashes it, and leaves an index. The index gives random access without unpacking,
// shows where the stream can be cut for splicing, and lets a hash resume just before the first changed byte.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::zip {

/// A place between two deflate blocks.
struct Boundary {
  std::uint64_t bit = 0;     ///< in the compressed stream
  std::uint64_t offset = 0;  ///< in the inflated bytes
  std::uint32_t crc = 0;     ///< of the bytes before it
};

/// A boundary with all that it takes to go on from there.
struct Checkpoint {
  Boundary at;
  Bytes window;
  Hasher hash;
};

struct Member : Original {
  Member(OpenFilePtr archive, Entry directory_entry) : file(std::move(archive)), entry(std::move(directory_entry)) {}

  OpenFilePtr file;
  Entry entry;  ///< its data ends where the deflate stream does
  Bytes sha256;
  bool padded = false;   ///< bytes follow the deflate stream, which uv refuses
  bool trusted = false;  ///< `sha256` was taken on trust, and so the checkpoints have no hash to go on from
  std::vector<Boundary> boundaries{};
  std::vector<Checkpoint> checkpoints{};

  /// The last checkpoint at or before `offset`, if any.
  [[nodiscard]] const Checkpoint* checkpoint_before(std::uint64_t offset) const;
  /// About how many compressed bytes a range of the inflated ones takes.
  [[nodiscard]] std::uint64_t packed_size_of(Range range) const;
  void require_unchanged() const override { file->require_unchanged(); }
  [[nodiscard]] Bytes known_sha256() const override { return sha256; }
  [[nodiscard]] std::uint64_t stored_size() const override { return entry.data.size; }
  [[nodiscard]] std::uint32_t file_mode() const override { return file->mode(); }
};
using MemberPtr = std::shared_ptr<const Member>;

/// How far apart checkpoints lie, so that an archive's index takes about the same memory whatever its size.
std::uint64_t checkpoint_spacing(const Archive& archive);

/// Inflates a member, passing its bytes to `observe`. Throws if its size or CRC is not as claimed.
/// One of the `helpers` does the hashing, if it is idle. With a `trusted_sha256`, there is none to do.
MemberPtr scan(const OpenFilePtr& file, const Entry& entry, std::uint64_t spacing,
               const std::function<void(ByteView)>& observe, Workers* workers = nullptr,
               const Bytes& trusted_sha256 = {});
/// A member that is not even inflated.
MemberPtr trust_member(const OpenFilePtr& file, const Entry& entry, const Bytes& sha256);

Content content_of(const MemberPtr& member);
/// The member that content is, or is a patched form of. Null if it comes from no archive.
MemberPtr member_under(const Content& content);
/// A whole small member.
std::string read_member(const Archive& archive, const Entry& entry);

}  // namespace wheelfix::zip
