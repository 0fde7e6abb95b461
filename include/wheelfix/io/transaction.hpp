// All that a run changes on disk for one input. Everything is staged first: written, given its attributes and synced,
// beside its target. Only the commit replaces anything, and if one of its renames fails, it takes back the others.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "wheelfix/io/output.hpp"

namespace wheelfix {

class Transaction {
 public:
  /// Waits until no other run holds the file or directory at `path`, and holds it from then on. Call it before reading
  /// what will be replaced. `on_wait` is called if there is any waiting to do.
  void lock(const std::string& path, const std::function<void()>& on_wait);

  // Any thread may stage. Files are replaced in the order of staging, and removed after that.
  void put(Output output);
  /// Makes `target` a hard link to the file that was put for `other`.
  void link(const std::string& target, const std::string& other);
  void remove(const std::string& path);
  /// For what may follow, and loses nothing if it does not.
  void after_commit(std::function<void()> step);

  void commit();

 private:
  std::mutex mutex_;
  Descriptor lock_;
  std::deque<Output> outputs_;
  std::vector<std::pair<std::string, std::string>> links_;
  Strings removals_;
  std::vector<std::function<void()>> afterwards_;
};

/// A transaction of one file.
void commit_alone(Output output);

}  // namespace wheelfix
