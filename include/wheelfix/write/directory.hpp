// Writes a plan for a directory, in place. Each file is replaced whole, and never written to: installers link
// environments to their caches.
#pragma once

#include "wheelfix/io/transaction.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::write {

struct WrittenDirectory {
  std::size_t records = 0;  ///< how many records changed
  Findings findings{};
};

/// Even if the plan changes nothing, it mends the rows of ELF files that changed after their RECORD, as a run that was
/// cut short leaves them.
WrittenDirectory write_directory(const plan::Plan& plan, const Sysroot& sysroot, Workers& workers,
                                 Transaction& transaction);

}  // namespace wheelfix::write
