// Keeps the last stretch that was read, so that small steps, backwards too, cost nothing in a zip member.
#pragma once

#include "wheelfix/io/content.hpp"

namespace wheelfix {

class BufferedReader : public Reader {
 public:
  explicit BufferedReader(const Content& content) : Reader(content.size()), source_(content.open()) {}

 private:
  void fetch(std::uint64_t offset, Buffer into) override;

  std::unique_ptr<Reader> source_;
  Range held_;
  Bytes bytes_;
};

}  // namespace wheelfix
