// Files that are read while we work, from many threads at once.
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

/// Writes all of `bytes`, or throws an error about `name`.
void write_at(const Descriptor& file, std::uint64_t offset, ByteView bytes, const std::string& name);

class OpenFile {
 public:
  static std::shared_ptr<const OpenFile> open(const std::string& path);
  OpenFile(Descriptor descriptor, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(status_.st_size); }
  [[nodiscard]] std::uint32_t mode() const { return status_.st_mode; }
  /// As it was when the file was opened.
  [[nodiscard]] const struct stat& status() const { return status_; }
  [[nodiscard]] struct stat status_now() const;

  void read(std::uint64_t offset, Buffer into) const;
  [[nodiscard]] Bytes read(Range range) const;
  /// Throws if someone wrote to the file since it was opened.
  void require_unchanged() const;
  /// Throws unless this is the file that `earlier` describes, and nobody has written to it since.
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

/// A whole small file.
std::string read_text(const std::string& path);
/// The same, or "" if it is missing or cannot be read.
std::string text_if_any(const std::string& path);
/// Whether an errno says that a path leads to nothing, rather than that it could not be examined.
bool means_absent(int error);
bool is_file(const std::string& path);
bool is_directory(const std::string& path);
/// The path with no symbolic link in it, or as given if it does not exist.
std::string real_path(const std::string& path);
/// The file that writing to a path would reach, through any symbolic links, whether or not it exists yet.
std::string destination_of(const std::string& path);
/// Sorted names; none if the directory cannot be read.
Strings list_directory(const std::string& directory);
/// Sorted names; none if there is no such directory. Throws if it exists and cannot be read.
Strings list_existing_directory(const std::string& directory);
/// Sorted paths of all files under a directory, relative to it.
Strings list_tree(const std::string& directory);
void make_directories(const std::string& path);
/// An environment variable's value, or "".
std::string environment(const char* name);

}  // namespace wheelfix
