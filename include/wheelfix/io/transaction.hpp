// The changes that a run makes on disk for one input.
//
// Every new file is first staged: written next to its target, given its attributes and synced. The commit then checks
// that each target can be replaced, and only moves forward, by renaming and unlinking. It keeps no backups, because on
// overlayfs that would copy every old file to the upper layer. Instead, a commit in a locked directory writes a journal
// there, and if the process is killed, the next run that locks the directory completes the commit.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <set>

#include "wheelfix/io/output.hpp"

namespace wheelfix {

constexpr std::string_view kJournalName = ".wheelfix-journal";

class Transaction {
 public:
  /// Locks the file or directory at the real path `path` until the transaction is destroyed. Call it before reading
  /// what will be replaced. A directory's lock also excludes runs on the directories above and below it. `on_wait` is
  /// called if another run holds the lock.
  void lock(const std::string& path, const std::function<void()>& on_wait);
  /// Completes the interrupted commits anywhere under the locked directory, and deletes staged files that were left
  /// without a journal. `lock` alone looks only at the directory itself and its ancestors.
  void recover_subdirectories() const;

  // Any thread may stage changes. The commit replaces files in the order they were staged, and then does the removals.
  void put(Output output);
  /// Makes `target` a hard link to the file that was staged for `other`.
  void link(const std::string& target, const std::string& other);
  void remove(const std::string& path);
  void remove_if_empty(const std::string& directory);
  /// Runs `step` after a successful commit. The step must be optional, because it may never run.
  void after_commit(std::function<void()> step);

  void commit();

 private:
  std::mutex mutex_;
  std::vector<Descriptor> locks_;
  std::string locked_directory_;
  std::deque<Output> outputs_;
  std::vector<std::pair<std::string, std::string>> links_;
  Strings removals_;
  std::set<std::string, std::greater<>> directories_;  ///< in reverse order, so that children precede their parents
  std::vector<std::function<void()>> post_commit_steps_;
};

/// Commits a single file in a transaction of its own.
void commit_alone(Output output);

}  // namespace wheelfix
