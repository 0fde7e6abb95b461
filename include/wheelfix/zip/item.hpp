// A member to be written.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "wheelfix/io/content.hpp"
#include "wheelfix/zip/cache.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::zip {

struct Item {
  std::string name;
  std::uint32_t mode = 0100644;
  Time time{};
  Content content{};
  /// The member that `content` is, or is a patched form of. Its compressed bytes are used wherever they can be.
  MemberPtr original{};
  /// The file that `content` is read from, if it is a library worth keeping in the cache.
  FilePtr source{};
  /// Makes the content, which has the size given above, from the digests of all earlier items.
  std::function<Content(const std::vector<Digest>&)> summarise{};

  /// Whether to compress it afresh all the same.
  bool recompress = false;

  [[nodiscard]] bool untouched() const {
    return original && content.changed.empty() && content.size == original->entry.size;
  }
  /// The method that it is written with.
  [[nodiscard]] std::uint16_t method() const {
    return content.size == 0 || (!recompress && untouched() && original->entry.method == kStored) ? kStored : kDeflated;
  }
};

}  // namespace wheelfix::zip
