// A name or glob that matches nothing is refused, or with `--missing-ok` noted.
#pragma once

#include "wheelfix/plan/edits.hpp"

namespace wheelfix::plan {

void unmatched(const Edits& edits, const std::string& message, const std::string& hint, Notes& notes);
/// Names the near misses among the candidates.
void require_match(const Edits& edits, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Notes& notes);

}  // namespace wheelfix::plan
