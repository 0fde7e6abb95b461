#include "wheelfix/io/scratch.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <cerrno>
#include <cstdlib>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

std::string temp_directory() { return environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR"); }

Error scratch_error(std::string_view action) {
  return system_failure(action, temp_directory())
      .with_hint("set TMPDIR to a writable directory with enough free space");
}

Descriptor create_scratch_file() {
  std::string path = temp_directory() + "/wheelfix-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw scratch_error("create a temporary file in");
  unlink(path.c_str());
  return file;
}

class ScratchReader : public Reader {
 public:
  ScratchReader(std::shared_ptr<const Descriptor> file, Range range)
      : Reader(range.size), file_(std::move(file)), start_(range.offset) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    while (!into.empty()) {
      const ssize_t count = pread(file_->get(), into.data(), into.size(), static_cast<off_t>(start_ + offset));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) throw scratch_error("read a temporary file in");
      into = into.subspan(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
  }

  std::shared_ptr<const Descriptor> file_;
  std::uint64_t start_;
};

}  // namespace

void Scratch::append(ByteView bytes) {
  if (!file_) file_ = std::make_shared<const Descriptor>(create_scratch_file());
  while (!bytes.empty()) {
    const ssize_t count = write(file_->get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw scratch_error("write a temporary file in");
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    size_ += static_cast<std::uint64_t>(count);
  }
}

Content Scratch::since(std::uint64_t start) const {
  const Range range{start, size_ - start};
  return {range.size, [file = file_, range] { return std::make_unique<ScratchReader>(file, range); }};
}

}  // namespace wheelfix
