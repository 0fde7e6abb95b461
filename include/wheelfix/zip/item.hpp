// A member to be written.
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
  std::string_view name;  ///< which must outlive it
  std::uint32_t mode = 0100644;
  Time time{};
  /// Where it comes from an archive, the compressed bytes there are used wherever they can be.
  Content content{};
  /// Makes the content, which has the size given above, from the digests of all earlier items. It is called once.
  std::function<Content(const std::vector<Digest>&)> summarise{};
  /// Whether to compress it afresh all the same.
  bool recompress = false;
  /// Its SHA-256, if `hash_ahead` has had that computed.
  std::shared_future<Bytes> sha256{};

  /// The method that it is written with.
  [[nodiscard]] std::uint16_t method() const {
    const MemberPtr member = member_under(content);
    const bool stays_stored = !recompress && member && member->entry.method == kStored && content.is_original();
    return content.size() == 0 || stays_stored ? kStored : kDeflated;
  }
  /// Whether it is a file of this machine, and so worth keeping in the cache.
  [[nodiscard]] bool cacheable() const { return dynamic_cast<const DiskFile*>(content.original().get()) != nullptr; }
};

/// Has the workers hash the libraries that the cache may hold, and check their entries: no other item is sought there.
/// With many cores they hash the large ones too, since the one thread that feeds the archive could not keep up.
void hash_ahead(std::vector<Item>& items, Cache& cache, Workers& workers);

}  // namespace wheelfix::zip
