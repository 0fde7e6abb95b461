// Changes what a file tells the loader, as patches. Code and data never move.
#pragma once

#include <map>

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

struct Changes {
  /// The linkage that the file should have. Version needs on libraries that it no longer lists are dropped.
  Linkage linkage;
  /// Old to new names, which version needs follow.
  std::map<std::string, std::string> renamed{};
  /// Symbols that should lose their version.
  Strings unversioned{};
  /// The least alignment of a new segment.
  Word page_size = 0;
};

struct Edited {
  Content content;
  FactsPtr facts;
  Notes notes{};
};

/// Reads the result back, and throws unless it says what was asked. If nothing is to change, the content stays as it
/// is.
Edited edit(const Content& content, const FactsPtr& facts, const Changes& changes);

}  // namespace wheelfix::elf
