// Room on disk for bytes that are made before they are written, and are too many to hold in memory. It is a file with
// no name under TMPDIR, which goes when the last content that uses it does.
#pragma once

#include "wheelfix/io/content.hpp"

namespace wheelfix {

class Scratch {
 public:
  void append(ByteView bytes);
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// What was appended since the size was `start`.
  [[nodiscard]] Content since(std::uint64_t start) const;

 private:
  std::shared_ptr<const Descriptor> file_;
  std::uint64_t size_ = 0;
};

}  // namespace wheelfix
