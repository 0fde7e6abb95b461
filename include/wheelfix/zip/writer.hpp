// Writes an archive. libzip writes only the zip headers: the data that it receives is already compressed.
#pragma once

#include <string>
#include <vector>

#include "wheelfix/io/transaction.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/zip/cache.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::zip {

/// Writes `items` in order, stages the archive in `transaction`, and returns its size. Before staging, it reads the
/// archive back to verify the headers, and checks that no input file has changed.
std::uint64_t write_archive(Output output, const std::vector<Item>& items, int level, Cache& cache, Workers& workers,
                            Transaction& transaction);

}  // namespace wheelfix::zip
