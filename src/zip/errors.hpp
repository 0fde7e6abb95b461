// Hints for errors that occur while reading an archive.
#pragma once

#include "wheelfix/io/error.hpp"

namespace wheelfix::zip {

/// Returns `error` with the hints for a corrupt archive, unless it already has a more specific hint.
inline Error with_corruption_hints(const Error& error) {
  if (!error.hints().empty()) return error;
  return error.with_hint({"if you downloaded the wheel, download it again", "if you built the wheel, rebuild it"});
}

}  // namespace wheelfix::zip
