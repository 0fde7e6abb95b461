// Writing a file so that it appears whole or not at all.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "wheelfix/io/file.hpp"

namespace wheelfix {

// What a file has besides its bytes. A file that replaces another must have the same.

class Attributes {
 public:
  /// Nothing if there is no such file. Throws if it is not a regular one.
  static std::optional<Attributes> of(const std::string& path);

  /// Refuses if the system does not let us. It must come after the last write, which takes away the setuid bit.
  void apply_to(const Descriptor& file) const;

 private:
  void apply_owner_to(const Descriptor& file) const;

  std::string path_;
  struct stat status_{};
  std::map<std::string, std::string> xattrs_;  ///< ACLs, capabilities and labels among them
};

// Temporary files that have a name. A signal that ends the process removes them first.

/// A name beside a target. Whatever has that name is removed with this object.
class TemporaryName {
 public:
  explicit TemporaryName(const std::string& target, std::string_view suffix = "tmp");
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  [[nodiscard]] const char* c_str() const { return path_.c_str(); }
  /// Gives up the file, which then outlives this object and the process.
  void release();

 private:
  std::string path_;
};

/// Whether a file is named as these are. Only `kill -9` or a crash leaves one behind.
bool is_temporary_name(const std::string& path);

/// While it is held, a signal waits.
std::unique_lock<std::recursive_mutex> hold_off_signals();

/// Makes SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1 and SIGUSR2 remove temporary files before the process ends. Call it
/// before any thread starts.
void clean_up_on_signals();

/// Forwards those signals to a child from now on, or with 0 stops doing so. Returns those that the last child was sent.
std::set<int> hand_signals_to(int child);

/// The directory that a file of this path lies in.
std::string directory_for(const std::string& target);

// A file that is being written, and that a Transaction will put in its place. It has no name for as long as that is
// possible, so that even `kill -9` leaves nothing behind.

class Output {
 public:
  /// It takes the owner, mode and attributes of the file that it replaces. A new file gets what the umask leaves of the
  /// rights in `mode`. Neither is readable by a group or by others unless `mode` allows that.
  explicit Output(std::string target, std::uint32_t mode = 0666);

  [[nodiscard]] const std::string& target() const { return target_; }
  /// For a file that takes the place of one with another name.
  void take_attributes_of(const std::string& path) { replaced_ = Attributes::of(path); }

  void write(ByteView bytes);
  /// For those who do their own writing instead.
  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  /// What has been written so far. It stays readable after the commit.
  OpenFilePtr read_back();

  /// Gives it its attributes, and syncs it. Refuses if it cannot have them.
  void finish();
  /// Gives a finished file a temporary name beside its target, unless it has one, and closes it.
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
