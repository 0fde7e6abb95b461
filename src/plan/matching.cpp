#include "wheelfix/plan/matching.hpp"

namespace wheelfix::plan {

void unmatched(const Edits& edits, const std::string& message, const std::string& hint, Notes& notes) {
  if (!edits.missing_ok)
    throw refused("{}", message).with_hint(hint.empty() ? "pass `--missing-ok` if that is expected" : hint);
  notes.push_back({message, hint});
}

void require_match(const Edits& edits, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Notes& notes) {
  if (std::ranges::any_of(candidates, [&](const auto& it) { return Edits::selected_by({glob}, it); })) return;
  const Strings near = near_misses(replace_all(glob, "*", ""), candidates);
  unmatched(edits, fmt::format("`{} {}` matches nothing", flag, glob),
            near.empty() ? "" : fmt::format("did you mean {}?", listed(near)), notes);
}

}  // namespace wheelfix::plan
