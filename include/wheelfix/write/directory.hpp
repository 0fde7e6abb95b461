// Writes a plan for a directory, in place. Each file is replaced instead of modified, because installers link the files
// of an environment to their caches.
#pragma once

#include "wheelfix/io/transaction.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::write {

struct WrittenDirectory {
  std::size_t records = 0;  ///< the number of RECORD files and conda records that changed
  Findings findings{};
};

/// Stages the plan's changes. Even if there are none, this fixes the RECORD rows of ELF files that were modified after
/// their RECORD, as happens when a run is interrupted.
WrittenDirectory write_directory(const plan::Plan& plan, const Sysroot& sysroot, Workers& workers,
                                 Transaction& transaction);

}  // namespace wheelfix::write
