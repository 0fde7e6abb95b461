// Stretches of a file's memory, and which of them something is seen to point at.
#pragma once

#include <vector>
#include "wheelfix/elf/records.hpp"

namespace wheelfix::elf {

class Targets {
 public:
  /// Ranges of addresses: sorted, disjoint, and at least one.
  explicit Targets(std::vector<Range> ranges)
      : ranges_(std::move(ranges)),
        hull_{ranges_.front().offset, ranges_.back().end() - ranges_.front().offset},
        marked_(ranges_.size()) {}

  /// From the start of the first to the end of the last.
  [[nodiscard]] Range hull() const { return hull_; }
  [[nodiscard]] bool spans(Word address) const { return address - hull_.offset < hull_.size; }
  [[nodiscard]] bool holds(Word address) const;
  [[nodiscard]] bool starts_at(Word address) const;
  [[nodiscard]] bool is_marked(std::size_t index) const { return marked_.at(index); }

  /// Marks each that has some of these addresses.
  void mark(Word address, Word size = 1);

 private:
  [[nodiscard]] std::vector<Range>::const_iterator first_ending_after(Word address) const;

  std::vector<Range> ranges_;
  Range hull_;
  std::vector<bool> marked_;
};

}  // namespace wheelfix::elf
