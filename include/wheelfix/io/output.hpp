// Atomic file output: a file appears complete or not at all.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "wheelfix/io/file.hpp"

namespace wheelfix {

/// A file's owner, mode and extended attributes. A file that replaces another must preserve them.
class Attributes {
 public:
  /// Returns nullopt if the file does not exist. Throws if it is not a regular file.
  static std::optional<Attributes> of(const std::string& path);

  /// Copies the attributes to `file`, or throws a refusal error if that is not permitted. Call it after the last write,
  /// because writing clears the setuid bit.
  void apply_to(const Descriptor& file) const;

 private:
  void apply_owner_to(const Descriptor& file) const;

  std::string path_;
  struct stat status_{};
  std::map<std::string, std::string> xattrs_;  ///< includes ACLs, capabilities and security labels
};

// Named temporary files. If a signal terminates the process, they are removed first.

/// A unique temporary path in the same directory as a target. The destructor removes any file at that path.
class TemporaryName {
 public:
  explicit TemporaryName(const std::string& target, std::string_view suffix = "tmp");
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  [[nodiscard]] const char* c_str() const { return path_.c_str(); }
  /// Releases ownership, so that neither the destructor nor a signal removes the file.
  void release();

 private:
  std::string path_;
};

/// Runs an action once: in the destructor, or earlier if a signal terminates the process. The action must not throw.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> action);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  std::function<void()> action_;
};

/// Returns true if the file is named like a TemporaryName. Only `kill -9` or a crash leaves such a file behind.
bool is_temporary_name(const std::string& path);

/// Defers the handling of termination signals for as long as the returned lock is held.
std::unique_lock<std::recursive_mutex> defer_signals();

/// Makes SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1 and SIGUSR2 remove temporary files before the process ends. Call it
/// before any thread starts.
void clean_up_on_signals();

/// Starts forwarding those signals to the process `child`, or stops if `child` is 0. Returns the signals that were sent
/// to the previous child.
std::set<int> forward_signals_to(int child);

/// Returns the directory that contains `target`, or "." for a bare file name.
std::string directory_for(const std::string& target);

/// A file that is being written, and that a Transaction will move into place. It stays unnamed for as long as possible,
/// so that even `kill -9` leaves nothing behind.
class Output {
 public:
  /// If `target` exists, the output gets its owner, mode and extended attributes. Otherwise it gets `mode`, less the
  /// umask. In both cases, the group and others can read it only if `mode` allows that.
  explicit Output(std::string target, std::uint32_t mode = 0666);

  [[nodiscard]] const std::string& target() const { return target_; }
  /// Copies the attributes from `path` instead of the target. Use it when the output replaces a file of another name.
  void copy_attributes_from(const std::string& path) { replaced_ = Attributes::of(path); }

  void write(ByteView bytes);
  /// Returns the descriptor, for callers that write to the file directly instead of calling `write`.
  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  /// Opens the bytes written so far for reading. The result stays readable after the commit.
  OpenFilePtr read_back();

  /// Sets the file's attributes and syncs it. Throws a refusal error if the attributes cannot be set.
  void finish();
  /// Gives a finished file a temporary name next to its target, unless it already has one, and closes the file.
  TemporaryName& name();

 private:
  void flush();

  std::string target_;
  std::uint32_t mode_;
  std::optional<Attributes> replaced_;
  std::unique_ptr<TemporaryName> temporary_;
  Descriptor descriptor_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
};

}  // namespace wheelfix
