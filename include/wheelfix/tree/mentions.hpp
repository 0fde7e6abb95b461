// Finds the names of libraries among a binary's strings, as its bytes go by. They hint at what it may dlopen.
#pragma once

#include <set>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::tree {

class MentionScanner {
 public:
  void feed(ByteView piece);
  [[nodiscard]] Strings names() const { return {names_.begin(), names_.end()}; }

 private:
  void scan(std::string_view text);

  std::string tail_;  ///< the end of what came before, for names that lie across two pieces
  std::set<std::string> names_;
};

}  // namespace wheelfix::tree
