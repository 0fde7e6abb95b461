// What a fuzz target is made of. An Error is the right answer to a bad input; anything else that escapes is a finding.
#pragma once

#include <stdexcept>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::test {

/// Each target defines this.
void fuzz(ByteView input);

/// Returns whether `step` ran to its end, and not into an Error.
template <typename Step>
bool attempt(const Step& step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace wheelfix::test
