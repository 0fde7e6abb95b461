// Finds places for sections and tables, one after another, in a file that is laid out afresh.
#pragma once

#include <algorithm>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {

class Packer {
 public:
  /// The first place is at or after `start`.
  Packer(Patches& patches, const Image& original, Word start)
      : patches_(patches), limit_(original.size + kMiB), end_(start) {}

  /// The offset of the next `size` bytes. The gap before them becomes zeros.
  Word take(Word size, Word align) {
    const Word start = align_up(end_, std::min(align, 4 * kKiB));
    patches_.zero({end_, start - end_});
    end_ = start + size;
    if (end_ > limit_) throw damaged("its sections overlap one another");
    return start;
  }
  [[nodiscard]] Word end() const { return end_; }

 private:
  Patches& patches_;
  Word limit_;  ///< sections that share no bytes cannot take much more room than they had
  Word end_;
};

}  // namespace wheelfix::elf
