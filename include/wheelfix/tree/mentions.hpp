// Finds the names of libraries among a binary's strings, as its bytes go by. They hint at what it may dlopen.
#pragma once

#include <map>
#include <set>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::tree {

class MentionScanner {
 public:
  enum class Names : bool {
    whole,    ///< a C string that is a name, and starts with `lib`
    partial,  ///< also a word of a message or of a template such as `foo.so.%d`
  };

  explicit MentionScanner(Names wanted = Names::whole) : wanted_(wanted) {}

  void feed(ByteView chunk);
  /// Sorted. One that occurs in several places stands twice.
  [[nodiscard]] Strings names() const;

 private:
  void scan(std::string_view text, std::uint64_t offset);

  Names wanted_;
  std::string tail_;  ///< the end of what came before, for names that lie across two pieces
  std::uint64_t bytes_fed_ = 0;
  std::map<std::string, std::set<std::uint64_t>> offsets_;
};

}  // namespace wheelfix::tree
