// Scans a stream of bytes for library names. The names in a binary's strings suggest what it may dlopen.
#pragma once

#include <map>
#include <set>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::tree {

class MentionScanner {
 public:
  enum class Names : bool {
    whole,    ///< only complete C strings that start with `lib`
    partial,  ///< also names inside a message, or in a format string such as `foo.so.%d`
  };

  explicit MentionScanner(Names wanted = Names::whole) : wanted_(wanted) {}

  /// Returns the names in a whole ELF file or Python source file. Other files have none.
  static Strings names_in(const std::string& name, const Content& content, bool is_elf);

  void feed(ByteView chunk);
  /// Returns the names, sorted. A name that occurs more than once is listed twice.
  [[nodiscard]] Strings names() const;

 private:
  void scan(std::string_view text, std::uint64_t offset);

  Names wanted_;
  std::string tail_;  ///< the end of the previous input, for names that span two chunks
  std::uint64_t bytes_fed_ = 0;
  std::map<std::string, std::set<std::uint64_t>> offsets_;
};

}  // namespace wheelfix::tree
