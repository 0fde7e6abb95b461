// A file's bytes, wherever they are: on disk, inside a zip, in memory, or as patches over other content.
// Content is only a description, cheap to copy. Each thread opens a Reader of its own to get at the bytes.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix {

class Reader {
 public:
  explicit Reader(std::uint64_t size) : size_(size) {}
  virtual ~Reader() = default;

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Both throw if the bytes lie past the end. Reading forwards is cheapest.
  void read(std::uint64_t offset, Buffer into);
  Bytes read(Range range);
  /// Passes a range to `visit`, a piece at a time.
  void stream(Range range, const std::function<void(ByteView)>& visit);
  /// The offsets at which `pattern` occurs in a range, `most` of them at most.
  std::vector<std::uint64_t> find(Range range, std::string_view pattern, std::size_t max_matches);

 private:
  virtual void fetch(std::uint64_t offset, Buffer into) = 0;
  std::uint64_t size_;
};

/// Where content was first read: a file, or a member of an archive.
class Original {
 public:
  virtual ~Original() = default;
  /// Throws if someone wrote to it since it was opened.
  virtual void require_unchanged() const = 0;
  /// Empty unless it has been computed already.
  [[nodiscard]] virtual Bytes known_sha256() const { return {}; }
  /// The bytes that it takes where it lies, which may be compressed.
  [[nodiscard]] virtual std::uint64_t stored_size() const = 0;
  /// The mode of the file on disk that holds it.
  [[nodiscard]] virtual std::uint32_t file_mode() const = 0;
};

/// A stretch of content that has the original's bytes, which lie at `from` there.
struct Kept {
  Range range;
  std::uint64_t from = 0;
  bool operator==(const Kept&) const = default;
};

/// Only patches can make content that differs from its original, and they keep account of what they leave. So what
/// is known of the original, such as its hash or its compressed bytes, is never taken for other bytes.
class Content {
 public:
  using Opener = std::function<std::unique_ptr<Reader>()>;

  Content();
  Content(std::uint64_t bytes, Opener opener, std::shared_ptr<const Original> original = nullptr);

  [[nodiscard]] std::uint64_t size() const { return state_->size; }
  [[nodiscard]] std::unique_ptr<Reader> open() const { return state_->open(); }
  /// Null for content that was made in memory.
  [[nodiscard]] const std::shared_ptr<const Original>& original() const { return state_->original; }
  /// Sorted and disjoint.
  [[nodiscard]] const std::vector<Kept>& kept() const { return state_->kept; }
  /// Whether no patch has touched it.
  [[nodiscard]] bool is_original() const;
  /// Whether one is a copy of the other. Equal bytes are not enough.
  [[nodiscard]] bool is(const Content& other) const { return state_ == other.state_; }

 private:
  friend class Patches;
  struct State {
    std::uint64_t size;
    Opener open;
    std::shared_ptr<const Original> original;
    std::uint64_t original_size;
    std::vector<Kept> kept;
  };
  std::shared_ptr<const State> state_;
};

/// A file on disk as the original of content.
class DiskFile : public Original {
 public:
  /// The file stays open.
  explicit DiskFile(const OpenFilePtr& file) : path_(file->path()), status_(file->status()), file_(file) {}
  /// Each reader opens the path anew, so that there may be any number of these.
  DiskFile(std::string path, const struct stat& status) : path_(std::move(path)), status_(status) {}

  [[nodiscard]] OpenFilePtr open() const;
  void require_unchanged() const override { open()->require_unchanged(); }
  [[nodiscard]] std::uint64_t stored_size() const override { return static_cast<std::uint64_t>(status_.st_size); }
  [[nodiscard]] std::uint32_t file_mode() const override { return status_.st_mode; }

 private:
  std::string path_;
  struct stat status_;
  OpenFilePtr file_;
};
using DiskFilePtr = std::shared_ptr<const DiskFile>;

/// The permissions for a new file that holds this content, so that it is no more readable than the original.
std::uint32_t mode_for_copy(const Content& content);

Content content_of(const OpenFilePtr& file);
Content content_of(Bytes bytes);
Content content_of(std::string_view text);
/// The file at a path, as it is now. It takes no descriptor until it is read, and is an error then if it has changed.
Content content_at(const std::string& path);
Content content_at(const std::string& path, const struct stat& status);
Content part_of(const Content& content, Range range);
Content concatenate(const Content& front, const Content& back);
std::string text_of(const Content& content);
bool mentions(const Content& content, std::string_view text);

/// Changes to make to some content. They must not overlap. Growth that no patch covers reads as zeros.
class Patches {
 public:
  /// New bytes, a copy of the old ones at `from`, other content, or with none of these, zeros.
  struct Patch {
    Range range;
    Bytes bytes{};
    std::optional<std::uint64_t> from{};
    std::optional<Content> other{};
  };

  explicit Patches(Content base) : base_(std::move(base)), size_(base_.size()) {}

  void write(std::uint64_t offset, Bytes bytes);
  /// For bytes that are too many to hold in memory.
  void write(std::uint64_t offset, const Content& other) { add({{offset, other.size()}, {}, {}, other}); }
  /// Writes only the part of `after` that differs from `before`, which is what lies at `offset` now.
  void update(std::uint64_t offset, ByteView before, ByteView after);
  void zero(Range range) { add({range}); }
  /// Copies a range of the unpatched content to `offset`.
  void copy(std::uint64_t offset, Range from);
  void resize(std::uint64_t size) { size_ = size; }

  [[nodiscard]] Content apply() &&;

 private:
  void add(Patch patch);
  [[nodiscard]] std::vector<Kept> kept() const;

  Content base_;
  std::uint64_t size_;
  std::vector<Patch> patches_;
};

// Keeps the last stretch that was read, so that small steps, backwards too, cost nothing in a zip member.

class BufferedReader : public Reader {
 public:
  explicit BufferedReader(const Content& content) : Reader(content.size()), source_(content.open()) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override;

  std::unique_ptr<Reader> source_;
  Range buffered_;
  Bytes bytes_;
};

}  // namespace wheelfix
