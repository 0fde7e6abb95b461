// A file that appears whole or not at all. It is written with no name where the file system allows that, so even
// `kill -9` leaves nothing behind, then synced and renamed over its target.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/attributes.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix {

class Output {
 public:
  /// A file that is replaced keeps its owner, mode and attributes. A new one gets the rights in `mode`, as `cp` would
  /// give them, or without one, what the umask leaves.
  /// It goes on with the `nameless` file, if there is one.
  explicit Output(std::string target, std::optional<std::uint32_t> mode = std::nullopt,
                  Descriptor nameless = Descriptor());
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write(ByteView bytes);
  /// For those who do their own writing instead.
  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }

  /// What has been written so far. It stays readable after the commit.
  OpenFilePtr read_back();
  void commit();

 private:
  void flush();
  void choose_temporary_name();

  std::string target_;
  std::optional<Attributes> replaced_;
  std::string temporary_;
  Descriptor descriptor_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
};

/// The directory that a file of this path lies in.
std::string directory_for(const std::string& target);
/// None if the file system has no such files, or they could not be given a name later.
Descriptor nameless_file_in(const std::string& directory);

/// Makes `target` a hard link to `file`, atomically.
void replace_with_link(const std::string& target, const std::string& file);

/// Makes Ctrl-C, SIGTERM and SIGHUP remove temporary files before the process ends. Call it before any thread starts.
void clean_up_on_signals();

}  // namespace wheelfix
