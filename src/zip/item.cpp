#include "wheelfix/zip/item.hpp"

#include "wheelfix/zip/deflate.hpp"

namespace wheelfix::zip {

void hash_ahead(std::vector<Item>& items, Cache& cache, Workers& workers) {
  // With fewer cores, it is faster to hash while compressing: that saves one read, and uses time in which the cores
  // would wait for the disk.
  constexpr std::size_t kManyCores = 4;
  for (Item& item : items) {
    const std::uint64_t size = item.content.size();
    if (!item.cacheable() || size == 0) continue;
    const bool may_be_cached = cache.may_contain(size);
    const bool would_stall_feeder =
        workers.count() >= kManyCores && size >= kLargeLibrary && item.content.is_original();
    if (!may_be_cached && !would_stall_feeder) continue;
    item.sha256 = workers.submit([content = item.content, may_be_cached, &cache] {
      return may_be_cached ? cache.look_up(content) : hash_of(content);
    });
  }
}

}  // namespace wheelfix::zip
