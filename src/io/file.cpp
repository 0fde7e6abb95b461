#include "wheelfix/io/file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {

namespace fs = std::filesystem;

namespace {

Error file_changed_error(const std::string& path) {
  return input_error("`{}` changed while it was being read", path)
      .with_hint("run the command again when no other process is writing to the file");
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

void write_at(const Descriptor& file, std::uint64_t offset, ByteView bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_failure("write", name);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

OpenFilePtr OpenFile::open(const std::string& path) {
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // do not block on a FIFO
  if (!descriptor) throw system_failure("read", path);
  return std::make_shared<OpenFile>(std::move(descriptor), path);
}

OpenFile::OpenFile(Descriptor descriptor, std::string path)
    : descriptor_(std::move(descriptor)), path_(std::move(path)) {
  if (fstat(descriptor_.get(), &status_) != 0) throw system_failure("read", path_);
  if (!S_ISREG(status_.st_mode)) throw input_error("cannot read `{}`: not a regular file", path_);
}

void OpenFile::read(std::uint64_t offset, Buffer into) const {
  if (!Range{offset, into.size()}.fits(size())) throw input_error("unexpected end of file");
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw system_failure("read", path_);
    if (count == 0) throw file_changed_error(path_);
    into = into.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

Bytes OpenFile::read(Range range) const {
  if (!range.fits(size())) throw input_error("unexpected end of file");
  Bytes bytes(range.size);
  read(range.offset, bytes);
  return bytes;
}

void OpenFile::require_unchanged() const { require_same_as(status_); }

struct stat OpenFile::status_now() const {
  struct stat now{};
  if (fstat(descriptor_.get(), &now) != 0) throw system_failure("read", path_);
  return now;
}

void OpenFile::require_same_as(const struct stat& earlier) const {
  const struct stat now = status_now();
  const auto same = [](timespec a, timespec b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; };
  // Installers hard-link files from their cache, which changes only the ctime. So ignore the ctime of a linked file.
  const bool is_shared = now.st_nlink > 1 || earlier.st_nlink > 1;
  if (now.st_ino != earlier.st_ino || now.st_size != earlier.st_size || !same(now.st_mtim, earlier.st_mtim) ||
      (!is_shared && !same(now.st_ctim, earlier.st_ctim))) {
    throw file_changed_error(path_);
  }
}

std::string read_text(const std::string& path) {
  const OpenFilePtr file = OpenFile::open(path);
  with_context(path, [&] { limits::kMetadata.enforce(file->size()); });
  return std::string(as_text(file->read({0, file->size()})));
}

std::string read_text_or_empty(const std::string& path) {
  try {
    return read_text(path);
  } catch (const Error&) {
    return "";
  }
}

bool is_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_directory(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.string();
}

std::string destination_of(const std::string& path) {
  std::error_code error;
  fs::path at = fs::absolute(path);
  // `weakly_canonical` does not follow a link whose target is absent.
  for (int links = 0; links < 40 && fs::is_symlink(at, error) && !fs::exists(at, error); ++links)
    at = at.parent_path() / fs::read_symlink(at, error);
  const fs::path real = fs::weakly_canonical(at, error);
  return error ? at.string() : real.string();
}

namespace {

Strings sorted_names(const std::string& directory, std::error_code& error) {
  Strings names;
  for (const auto& entry : fs::directory_iterator(directory, error)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace

Strings list_directory(const std::string& directory) {
  std::error_code ignored;
  return sorted_names(directory, ignored);
}

Strings list_existing_directory(const std::string& directory) {
  std::error_code error;
  Strings names = sorted_names(directory, error);
  if (error && !means_absent(error.value()))
    throw input_error("cannot read the directory `{}`: {}", directory, error.message());
  return names;
}

bool means_absent(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

Strings list_tree(const std::string& directory) {
  Strings paths;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    if (is_file(entry.path())) paths.push_back(entry.path().lexically_relative(directory));
  }
  std::ranges::sort(paths);
  return paths;
}

void make_directories(const std::string& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) throw input_error("cannot create the directory `{}`: {}", path, error.message());
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace wheelfix
