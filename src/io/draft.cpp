#include "wheelfix/io/draft.hpp"

#include <unistd.h>
#include <filesystem>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/output.hpp"

namespace wheelfix {

void Draft::start() {
  // A directory that is yet to be made will be on the file system of the nearest one above it.
  std::error_code error;
  std::filesystem::path place = std::filesystem::absolute(directory_, error);
  if (!error) place = std::filesystem::weakly_canonical(place, error);
  directory_ = place;
  while (place.has_relative_path() && !is_directory(place.string())) place = place.parent_path();
  if (!error) drafted_.file = nameless_file_in(place);
  try {
    if (drafted_.file) thread_.emplace(1);
  } catch (const Error&) {
    drafted_.file = Descriptor();
  }
  failed_ = !thread_;
}

void Draft::guess(std::uint64_t offset, const FileRange& source) {
  if (source.range.size < 2 * kBlockSize || failed_) return;
  if (!thread_) start();
  if (!thread_) return;
  thread_->submit([this, offset, source] {
    try {
      copy(offset, source);
      return true;
    } catch (...) {
      failed_ = true;
      return ftruncate(drafted_.file.get(), 0) == 0;  // the disk may be full, and others need the room
    }
  });
}

void Draft::copy(std::uint64_t offset, const FileRange& source) {
  const auto block = std::make_unique<Block>();
  const std::uint64_t end = offset + source.range.size;
  for (std::uint64_t at = align_up(offset, kBlockSize); at + kBlockSize <= end; at += kBlockSize) {
    if (stopping_ || failed_) return;
    const Range from{source.range.offset + (at - offset), kBlockSize};
    source.file->read(from.offset, *block);
    writer_.write(at, *block, false);
    drafted_.blocks[at] = {source.file, from};
  }
}

Drafted Draft::take(const std::string& target) {
  stopping_ = true;
  thread_.reset();
  try {
    writer_.finish();
  } catch (const Error&) {
    failed_ = true;
  }
  Drafted drafted = std::exchange(drafted_, {});
  if (failed_ || real_path(directory_for(target)) != real_path(directory_)) return {};
  return drafted;
}

}  // namespace wheelfix
