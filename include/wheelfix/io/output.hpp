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
  explicit Output(std::string target, std::optional<std::uint32_t> mode = std::nullopt);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write(ByteView bytes);
  void seek(std::uint64_t position) { position_ = position; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::uint64_t size() const { return buffer_start_ + buffer_.size(); }

  /// What has been written so far. It stays readable after the commit.
  OpenFilePtr read_back();
  void commit();

 private:
  void flush();
  void write_at(std::uint64_t offset, ByteView bytes);
  void choose_temporary_name();

  std::string target_;
  std::optional<Attributes> replaced_;
  std::string temporary_;
  Descriptor descriptor_;
  Bytes buffer_;
  std::uint64_t buffer_start_ = 0;
  std::uint64_t position_ = 0;
};

/// Makes `target` a hard link to `file`, atomically.
void replace_with_link(const std::string& target, const std::string& file);

/// Makes Ctrl-C, SIGTERM and SIGHUP remove temporary files before the process ends. Call it before any thread starts.
void clean_up_on_signals();

}  // namespace wheelfix
