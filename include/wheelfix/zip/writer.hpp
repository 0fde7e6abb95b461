// Writes an archive through libzip, which frames bytes that are compressed already and never compresses any itself.
#pragma once

#include <string>
#include <vector>

#include "wheelfix/io/transaction.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/zip/cache.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::zip {

/// Writes `items` in order, and stages the result. Before that, the archive is read back and its framing checked, and
/// each file that it was made from must be unchanged. Returns its size.
std::uint64_t write_archive(Output output, const std::vector<Item>& items, int level, Cache& cache, Workers& workers,
                            Transaction& transaction);

}  // namespace wheelfix::zip
