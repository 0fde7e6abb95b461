// A file's bytes, wherever they are: on disk, inside a zip, in memory, or as patches over other content.
// A Content only describes the bytes, so it is cheap to copy. Each thread opens its own Reader to read them.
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
  /// Both overloads throw if the range extends past the end. Reading forwards is cheapest.
  void read(std::uint64_t offset, Buffer into);
  Bytes read(Range range);
  /// Passes a range to `visit`, a piece at a time.
  void stream(Range range, const std::function<void(ByteView)>& visit);
  /// Returns the first `max_matches` offsets at which `pattern` occurs in a range.
  std::vector<std::uint64_t> find(Range range, std::string_view pattern, std::size_t max_matches);

 private:
  virtual void fetch(std::uint64_t offset, Buffer into) = 0;
  std::uint64_t size_;
};

/// The source that content was first read from: a file on disk, or a member of an archive.
class Original {
 public:
  virtual ~Original() = default;
  /// Throws if the source has been modified since it was opened.
  virtual void require_unchanged() const = 0;
  /// Returns the SHA-256 if it has already been computed, and otherwise an empty value.
  [[nodiscard]] virtual Bytes known_sha256() const { return {}; }
  /// Returns the size on disk or in the archive, which may be a compressed size.
  [[nodiscard]] virtual std::uint64_t stored_size() const = 0;
  /// Returns the mode of the file on disk that contains the source.
  [[nodiscard]] virtual std::uint32_t file_mode() const = 0;
};

/// A range of content that is identical to the original's bytes at offset `from`.
struct Kept {
  Range range;
  std::uint64_t from = 0;
  bool operator==(const Kept&) const = default;
};

/// Content can differ from its original only through Patches, which track the ranges that they leave unchanged. So
/// facts about the original, such as its hash or its compressed bytes, are never applied to different bytes.
class Content {
 public:
  using Opener = std::function<std::unique_ptr<Reader>()>;

  Content();
  Content(std::uint64_t bytes, Opener opener, std::shared_ptr<const Original> original = nullptr);

  [[nodiscard]] std::uint64_t size() const { return state_->size; }
  [[nodiscard]] std::unique_ptr<Reader> open() const { return state_->open(); }
  /// Returns null for content that was created in memory.
  [[nodiscard]] const std::shared_ptr<const Original>& original() const { return state_->original; }
  /// Returns the ranges that are unchanged from the original, sorted and disjoint.
  [[nodiscard]] const std::vector<Kept>& kept() const { return state_->kept; }
  /// Returns true if no patch has been applied.
  [[nodiscard]] bool is_original() const;
  /// Returns true if one object is a copy of the other. Having equal bytes is not enough.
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

/// An Original that is a file on disk.
class DiskFile : public Original {
 public:
  /// Keeps `file` open, and shares it between readers.
  explicit DiskFile(const OpenFilePtr& file) : path_(file->path()), status_(file->status()), file_(file) {}
  /// Holds no descriptor, so any number of these can exist. Each reader reopens the path.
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

/// Returns the permissions for a new file with this content, such that the file is no more readable than the original.
std::uint32_t mode_for_copy(const Content& content);

Content content_of(const OpenFilePtr& file);
Content content_of(Bytes bytes);
Content content_of(std::string_view text);
/// Returns the current content of the file at `path`. No descriptor is held until the content is read, and reading
/// throws if the file has changed by then.
Content content_at(const std::string& path);
Content content_at(const std::string& path, const struct stat& status);
Content part_of(const Content& content, Range range);
Content concatenate(const Content& front, const Content& back);
std::string text_of(const Content& content);
/// Returns true if `text` occurs anywhere in the content.
bool mentions(const Content& content, std::string_view text);

/// A set of changes to some content. Patches must not overlap. If the content grows, any new bytes that no patch covers
/// are zeros.
class Patches {
 public:
  /// Fills `range` with `bytes`, with the base's bytes at `from`, or with `other`. If none is set, fills it with zeros.
  struct Patch {
    Range range;
    Bytes bytes{};
    std::optional<std::uint64_t> from{};
    std::optional<Content> other{};
  };

  explicit Patches(Content base) : base_(std::move(base)), size_(base_.size()) {}

  void write(std::uint64_t offset, Bytes bytes);
  /// Writes content that may be too large to hold in memory.
  void write(std::uint64_t offset, const Content& other) { add({{offset, other.size()}, {}, {}, other}); }
  /// Writes only the part of `after` that differs from `before`, the bytes that are currently at `offset`.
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

/// Buffers the last range that was read, so that short seeks, even backwards, are cheap in a compressed zip member.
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
