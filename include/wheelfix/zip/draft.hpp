// Guesses where members will lie in an archive that is yet to be planned, for its draft.
#pragma once

#include "wheelfix/io/draft.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::zip {

class ArchiveDraft {
 public:
  explicit ArchiveDraft(std::string directory) : draft_(std::move(directory)) {}

  /// The next member will probably have this name and `size`, and be a copy of these compressed bytes.
  void expect(const std::string& name, std::uint64_t size, const FileRange& compressed);
  Drafted take(const std::string& target) { return draft_.take(target); }

 private:
  Draft draft_;
  std::uint64_t offset_ = 0;
};

}  // namespace wheelfix::zip
