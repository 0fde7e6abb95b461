#include "wheelfix/io/limits.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix {

void Limit::enforce(std::uint64_t value) const {
  if (value <= most) return;
  throw input_error("too many {}: {} is over the limit of {}", what, value, most)
      .with_note("wheelfix has fixed limits to protect against corrupt or malicious files")
      .with_hint("if the file is valid, report this as a bug in wheelfix");
}

}  // namespace wheelfix
