#include "wheelfix/io/content.hpp"

#include <algorithm>
#include <cstring>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

class FileReader : public Reader {
 public:
  explicit FileReader(OpenFilePtr file) : Reader(file->size()), file_(std::move(file)) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override { file_->read(offset, into); }
  OpenFilePtr file_;
};

class MemoryReader : public Reader {
 public:
  explicit MemoryReader(std::shared_ptr<const Bytes> bytes) : Reader(bytes->size()), bytes_(std::move(bytes)) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    std::ranges::copy(slice(*bytes_, {offset, into.size()}), into.begin());
  }
  std::shared_ptr<const Bytes> bytes_;
};

using PatchList = std::vector<Patches::Patch>;

class PatchedReader : public Reader {
 public:
  PatchedReader(std::unique_ptr<Reader> base, std::shared_ptr<const PatchList> patches, std::uint64_t size)
      : Reader(size), base_(std::move(base)), patches_(std::move(patches)) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    auto next = std::ranges::partition_point(*patches_, [&](const auto& patch) { return patch.range.end() <= offset; });
    while (!into.empty()) {
      const bool inside = next != patches_->end() && next->range.offset <= offset;
      std::uint64_t stop = next == patches_->end() ? size() : next->range.offset;
      if (inside) stop = next->range.end();
      const Buffer part = into.first(std::min<std::uint64_t>(into.size(), stop - offset));
      if (inside) {
        fetch_patch(*next++, offset, part);
      } else {
        fetch_base(offset, part);
      }
      offset += part.size();
      into = into.subspan(part.size());
    }
  }

  void fetch_patch(const Patches::Patch& patch, std::uint64_t offset, Buffer into) {
    const std::uint64_t skip = offset - patch.range.offset;
    if (!patch.bytes.empty()) {
      std::ranges::copy(slice(patch.bytes, {skip, into.size()}), into.begin());
    } else if (patch.from) {
      base_->read(*patch.from + skip, into);
    } else if (patch.other) {
      if (other_patch_ != &patch) other_ = patch.other->open();
      other_patch_ = &patch;
      other_->read(skip, into);
    } else {
      std::ranges::fill(into, 0);
    }
  }

  void fetch_base(std::uint64_t offset, Buffer into) {
    const std::uint64_t available =
        std::min<std::uint64_t>(into.size(), base_->size() - std::min(offset, base_->size()));
    if (available != 0) base_->read(offset, into.first(available));
    std::ranges::fill(into.subspan(available), 0);
  }

  std::unique_ptr<Reader> base_;
  std::shared_ptr<const PatchList> patches_;
  const Patches::Patch* other_patch_ = nullptr;
  std::unique_ptr<Reader> other_;
};

/// Appends to `into` the parts of `from` that `source` has unchanged from its original. Their offsets are shifted so
/// that `from` starts at `offset`.
void append_kept_ranges(const Content& source, Range from, std::uint64_t offset, std::vector<Kept>& into) {
  auto it =
      std::ranges::partition_point(source.kept(), [&](const Kept& kept) { return kept.range.end() <= from.offset; });
  for (; it != source.kept().end() && it->range.offset < from.end(); ++it) {
    const std::uint64_t start = std::max(it->range.offset, from.offset);
    const Kept part{{offset + (start - from.offset), std::min(it->range.end(), from.end()) - start},
                    it->from + (start - it->range.offset)};
    const bool continues = !into.empty() && into.back().range.end() == part.range.offset &&
                           into.back().from + into.back().range.size == part.from;
    if (continues) {
      into.back().range.size += part.range.size;
    } else if (part.range.size != 0) {
      into.push_back(part);
    }
  }
}

void require_inside(Range range, std::uint64_t size) {
  if (!range.fits(size))
    throw input_error("the file is truncated: {} bytes at offset {} extend past its end", range.size, range.offset);
}

}  // namespace

void Reader::read(std::uint64_t offset, Buffer into) {
  require_inside({offset, into.size()}, size_);
  if (!into.empty()) fetch(offset, into);
}

Bytes Reader::read(Range range) {
  require_inside(range, size_);
  Bytes bytes(range.size);
  read(range.offset, bytes);
  return bytes;
}

void Reader::stream(Range range, const std::function<void(ByteView)>& visit) {
  require_inside(range, size_);
  Bytes buffer(std::min(range.size, 256 * kKiB));
  for (std::uint64_t at = range.offset; at < range.end(); at += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), range.end() - at));
    read(at, buffer);
    visit(buffer);
  }
}

std::vector<std::uint64_t> Reader::find(Range range, std::string_view pattern, std::size_t max_matches) {
  std::vector<std::uint64_t> offsets;
  Bytes window;
  require_inside(range, size_);
  for (std::uint64_t next = range.offset; next < range.end() && offsets.size() < max_matches;) {
    // A match may straddle two pieces.
    const std::size_t carried = std::min(window.size(), pattern.size() - 1);
    if (carried != 0) std::memmove(window.data(), window.data() + window.size() - carried, carried);
    window.resize(carried + std::min(range.end() - next, 256 * kKiB));
    read(next, Buffer(window).subspan(carried));
    const std::uint64_t start = next - carried;
    for (std::size_t at = 0; offsets.size() < max_matches; ++at) {
      const void* hit = memmem(window.data() + at, window.size() - at, pattern.data(), pattern.size());
      if (hit == nullptr) break;
      at = static_cast<std::size_t>(static_cast<const std::uint8_t*>(hit) - window.data());
      offsets.push_back(start + at);
    }
    next = start + window.size();
  }
  return offsets;
}

Content::Content() {
  static const Content kEmpty = content_of(Bytes{});
  state_ = kEmpty.state_;
}

Content::Content(std::uint64_t bytes, Opener opener, std::shared_ptr<const Original> original)
    : state_(std::make_shared<const State>(
          State{bytes, std::move(opener), std::move(original), bytes, {Kept{{0, bytes}, 0}}})) {}

bool Content::is_original() const {
  return size() == state_->original_size && kept().size() == 1 && kept().front() == Kept{{0, size()}, 0};
}

OpenFilePtr DiskFile::open() const {
  if (file_) return file_;
  OpenFilePtr file = OpenFile::open(path_);
  file->require_same_as(status_);
  return file;
}

namespace {

Content content_of(const DiskFilePtr& file, const struct stat& status) {
  return {static_cast<std::uint64_t>(status.st_size), [file] { return std::make_unique<FileReader>(file->open()); },
          file};
}

}  // namespace

Content content_of(const OpenFilePtr& file) { return content_of(std::make_shared<DiskFile>(file), file->status()); }

Content content_at(const std::string& path) { return content_at(path, OpenFile::open(path)->status()); }

Content content_at(const std::string& path, const struct stat& status) {
  return content_of(std::make_shared<DiskFile>(path, status), status);
}

Content part_of(const Content& content, Range range) {
  Patches part(content);
  part.copy(0, range);
  part.resize(range.size);
  return std::move(part).apply();
}

Content concatenate(const Content& front, const Content& back) {
  Patches both(front);
  both.write(front.size(), back);
  return std::move(both).apply();
}

Content content_of(Bytes bytes) {
  const auto shared = std::make_shared<const Bytes>(std::move(bytes));
  return {shared->size(), [shared] { return std::make_unique<MemoryReader>(shared); }};
}

Content content_of(std::string_view text) { return content_of(Bytes(text.begin(), text.end())); }

std::string text_of(const Content& content) { return std::string(as_text(content.open()->read({0, content.size()}))); }

std::uint32_t mode_for_copy(const Content& content) {
  const std::uint32_t source = content.original() ? content.original()->file_mode() : 0666;
  return 0600U | ((source & S_IRGRP) != 0 ? 0060U : 0) | ((source & S_IROTH) != 0 ? 0006U : 0);
}

bool mentions(const Content& content, std::string_view text) {
  return !content.open()->find({0, content.size()}, text, 1).empty();
}

void Patches::add(Patch patch) {
  if (patch.range.size == 0) return;
  limits::kUnpacked.enforce(std::max(patch.range.offset, patch.range.size));
  size_ = std::max(size_, patch.range.end());
  patches_.push_back(std::move(patch));
}

void Patches::write(std::uint64_t offset, Bytes bytes) {
  const Range range{offset, bytes.size()};
  add({range, std::move(bytes)});
}

void Patches::update(std::uint64_t offset, ByteView before, ByteView after) {
  const auto first = std::ranges::mismatch(before, after).in2;
  auto last = after.end();
  if (before.size() == after.size() && first != last) {
    last = std::mismatch(after.rbegin(), after.rend(), before.rbegin()).first.base();
  }
  write(offset + static_cast<std::uint64_t>(first - after.begin()), Bytes(first, last));
}

void Patches::copy(std::uint64_t offset, Range from) {
  require_inside(from, base_.size());
  if (offset != from.offset) add({{offset, from.size}, {}, from.offset});
}

std::vector<Kept> Patches::kept() const {
  std::vector<Kept> kept;
  std::uint64_t done = 0;
  for (const Patch& patch : patches_) {
    if (patch.range.offset >= size_) break;
    append_kept_ranges(base_, {done, patch.range.offset - done}, done, kept);
    done = std::min(patch.range.end(), size_);
    const std::uint64_t size = done - patch.range.offset;
    if (patch.from) append_kept_ranges(base_, {*patch.from, size}, patch.range.offset, kept);
    if (patch.other && patch.other->original() && patch.other->original() == base_.original())
      append_kept_ranges(*patch.other, {0, size}, patch.range.offset, kept);
  }
  append_kept_ranges(base_, {done, size_ - done}, done, kept);
  return kept;
}

Content Patches::apply() && {
  if (patches_.empty() && size_ == base_.size()) return base_;
  std::ranges::sort(patches_, {}, [](const Patch& patch) { return patch.range.offset; });
  std::uint64_t end = 0;
  for (const Patch& patch : patches_) {
    if (patch.range.offset < end)
      throw input_error("invalid file layout: two tables overlap at offset {}", patch.range.offset);
    end = patch.range.end();
  }
  Content::State state{size_, {}, base_.original(), base_.state_->original_size, kept()};
  const auto patches = std::make_shared<const PatchList>(std::move(patches_));
  state.open = [base = base_, patches, size = size_] {
    return std::make_unique<PatchedReader>(base.open(), patches, size);
  };
  Content patched;
  patched.state_ = std::make_shared<const Content::State>(std::move(state));
  return patched;
}

void BufferedReader::fetch(std::uint64_t offset, Buffer into) {
  if (!buffered_.holds({offset, into.size()})) {
    const bool overlapping = offset >= buffered_.offset && offset < buffered_.end();
    const std::uint64_t stale = overlapping ? offset - buffered_.offset : bytes_.size();
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(stale));
    const std::uint64_t wanted = std::min(size() - offset, std::max<std::uint64_t>(into.size(), 16 * kKiB));
    buffered_ = {offset, bytes_.size()};
    if (wanted > buffered_.size) append(bytes_, source_->read({buffered_.end(), wanted - buffered_.size}));
    buffered_.size = bytes_.size();
  }
  std::ranges::copy(slice(bytes_, {offset - buffered_.offset, into.size()}), into.begin());
}

}  // namespace wheelfix
