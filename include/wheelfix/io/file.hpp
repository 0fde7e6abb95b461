// File system helpers, and open files that many threads can read at once.
#pragma once

#include <sys/stat.h>
#include <memory>
#include <string>
#include <utility>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Writes all of `bytes`, or throws. `name` is the file name to use in the error.
void write_at(const Descriptor& file, std::uint64_t offset, ByteView bytes, const std::string& name);

class OpenFile {
 public:
  static std::shared_ptr<const OpenFile> open(const std::string& path);
  OpenFile(Descriptor descriptor, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(status_.st_size); }
  [[nodiscard]] std::uint32_t mode() const { return status_.st_mode; }
  /// Returns the file's status at the time it was opened.
  [[nodiscard]] const struct stat& status() const { return status_; }
  [[nodiscard]] struct stat status_now() const;

  void read(std::uint64_t offset, Buffer into) const;
  [[nodiscard]] Bytes read(Range range) const;
  /// Throws if the file has been modified since it was opened.
  void require_unchanged() const;
  /// Throws unless this is the file that `earlier` describes, and it has not been modified since.
  void require_same_as(const struct stat& earlier) const;

 private:
  Descriptor descriptor_;
  std::string path_;
  struct stat status_{};
};
using OpenFilePtr = std::shared_ptr<const OpenFile>;

struct FileRange {
  OpenFilePtr file{};
  Range range{};
};

/// Reads a whole file. Throws if the file is larger than `limits::kMetadata`.
std::string read_text(const std::string& path);
/// Like `read_text`, but returns "" if the file is missing or cannot be read.
std::string read_text_or_empty(const std::string& path);
/// Returns true if the errno value means that a path does not exist, rather than that it could not be examined.
bool means_absent(int error);
bool is_file(const std::string& path);
bool is_directory(const std::string& path);
/// Returns the path with all symbolic links resolved, or unchanged if it does not exist.
std::string real_path(const std::string& path);
/// Returns the file that a write to `path` would create or change, following symbolic links even if they dangle.
std::string destination_of(const std::string& path);
/// Returns the sorted names in a directory, or none if it cannot be read.
Strings list_directory(const std::string& directory);
/// Returns the sorted names in a directory, or none if it does not exist. Throws if it exists but cannot be read.
Strings list_existing_directory(const std::string& directory);
/// Returns the sorted, relative paths of all files under a directory.
Strings list_tree(const std::string& directory);
void make_directories(const std::string& path);
/// Returns the value of an environment variable, or "" if it is unset.
std::string environment(const char* name);

}  // namespace wheelfix
