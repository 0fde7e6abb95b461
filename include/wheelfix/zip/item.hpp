// A member to be written to an archive.
#pragma once

#include <functional>
#include <future>
#include <string>
#include <vector>

#include "wheelfix/io/content.hpp"
#include "wheelfix/zip/cache.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::zip {

struct Item {
  std::string_view name;  ///< the string must outlive the item
  std::uint32_t mode = 0100644;
  Time time{};
  /// If the content comes from an archive, its compressed bytes are reused wherever possible.
  Content content{};
  /// If set, generates the content from the digests of all earlier items, as RECORD needs. It is called once, and its
  /// result must have the same size as `content`.
  std::function<Content(const std::vector<Digest>&)> summarise{};
  /// True to compress the content again even if its compressed bytes could be reused.
  bool recompress = false;
  /// The content's SHA-256, if `hash_ahead` has scheduled it.
  std::shared_future<Bytes> sha256{};

  /// Returns the compression method that the item is written with.
  [[nodiscard]] std::uint16_t method() const {
    const MemberPtr member = source_member(content);
    const bool stays_stored = !recompress && member && member->entry.method == kStored && content.is_original();
    return content.size() == 0 || stays_stored ? kStored : kDeflated;
  }
  /// Returns true if the content comes from a file on disk rather than from an archive, and so is worth caching.
  [[nodiscard]] bool cacheable() const { return dynamic_cast<const DiskFile*>(content.original().get()) != nullptr; }
};

/// Starts tasks that hash the libraries that may be cached, and verify their cache entries. No other item is looked up
/// in the cache. With many cores, large libraries are hashed here too, because the single feeder thread could not keep
/// up.
void hash_ahead(std::vector<Item>& items, Cache& cache, Workers& workers);

}  // namespace wheelfix::zip
