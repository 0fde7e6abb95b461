#include "wheelfix/elf/targets.hpp"

#include <algorithm>

namespace wheelfix::elf {

std::vector<Range>::const_iterator Targets::first_ending_after(Word address) const {
  return std::ranges::partition_point(ranges_, [&](Range it) { return it.end() <= address; });
}

bool Targets::holds(Word address) const { return spans(address) && first_ending_after(address)->offset <= address; }

bool Targets::starts_at(Word address) const { return spans(address) && first_ending_after(address)->offset == address; }

void Targets::mark(Word address, Word size) {
  const Word end = address + std::min(size, ~address);
  for (auto it = first_ending_after(address); it != ranges_.end() && it->offset < end; ++it)
    marked_[static_cast<std::size_t>(it - ranges_.begin())] = true;
}

}  // namespace wheelfix::elf
