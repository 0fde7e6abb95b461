// Keeps installers' records true of the files that an edit replaces or removes: each RECORD, and conda's.
#pragma once

#include <map>
#include <set>
#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/finding.hpp"
#include "wheelfix/io/transaction.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix::write {

struct FileState {
  std::uint64_t size = 0;
  Bytes sha256{};  ///< empty if this run does not write it
};

/// Both are by path, in which only the last part may be a link.
struct Installed {
  /// The programs and libraries. The row of one that changed after its RECORD is mended too, as a run that was killed
  /// leaves it so.
  std::map<std::string, FileState> files;
  std::set<std::string> removed{};
};

struct UpdatedRecords {
  std::size_t count = 0;
  Findings findings{};
};

/// Stages those of the `.dist-info` directories and conda prefixes whose records must change.
UpdatedRecords update_records(const std::set<std::string>& dist_infos, const std::set<std::string>& conda_prefixes,
                              const Installed& installed, Workers& workers, Transaction& transaction);

}  // namespace wheelfix::write
