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
  std::vector<std::uint64_t> find(Range range, std::string_view pattern, std::size_t most);

 private:
  virtual void fetch(std::uint64_t offset, Buffer into) = 0;
  std::uint64_t size_;
};

struct Content {
  std::uint64_t size = 0;
  std::function<std::unique_ptr<Reader>()> open;
  /// Where patches made this differ from the original under them. Sorted and disjoint.
  std::vector<Range> changed{};
};

Content content_of(FilePtr file);
Content content_of(Bytes bytes);
Content content_of(std::string_view text);
std::string text_of(const Content& content);
bool mentions(const Content& content, std::string_view text);

/// Changes to make to some content. They must not overlap. Growth that no patch covers reads as zeros.
class Patches {
 public:
  /// New bytes, a copy of the old ones at `from`, or with neither, zeros.
  struct Patch {
    Range range;
    Bytes bytes{};
    std::optional<std::uint64_t> from{};
  };

  explicit Patches(Content base) : base_(std::move(base)), size_(base_.size) {}

  void write(std::uint64_t offset, Bytes bytes);
  /// Writes only the part of `after` that differs from `before`, which is what lies at `offset` now.
  void update(std::uint64_t offset, ByteView before, ByteView after);
  void zero(Range range) { add({range}); }
  /// Copies a range of the unpatched content to `offset`.
  void copy(std::uint64_t offset, Range from);
  void resize(std::uint64_t size) { size_ = size; }

  [[nodiscard]] Content apply() &&;

 private:
  void add(Patch patch);

  Content base_;
  std::uint64_t size_;
  std::vector<Patch> patches_;
};

}  // namespace wheelfix
