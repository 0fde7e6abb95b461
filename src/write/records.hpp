// Updates RECORD files and conda's records for the files that an edit replaces or removes.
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
  Bytes sha256{};  ///< empty if this run does not write the file
};

/// The state of the installed files after an edit. In each path, only the last component may be a symlink.
struct Installed {
  /// The executables and libraries. If one was modified after its RECORD, as happens when a run is killed, its row is
  /// fixed too.
  std::map<std::string, FileState> files;
  std::set<std::string> removed{};
  /// New files, which are among `files` too, by the existing file next to them whose package they belong to.
  std::map<std::string, Strings> added{};
};

struct UpdatedRecords {
  std::size_t count = 0;
  Findings findings{};
};

/// Stages the records that must change, among those of these `.dist-info` directories and conda prefixes.
UpdatedRecords update_records(const std::set<std::string>& dist_infos, const std::set<std::string>& conda_prefixes,
                              const Installed& installed, Workers& workers, Transaction& transaction);

}  // namespace wheelfix::write
