#include "wheelfix/check/finding.hpp"

#include <array>
#include <map>

#include "wheelfix/io/text.hpp"

namespace wheelfix::check {

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(severity));
}

Notes as_warnings(const Findings& findings) {
  std::map<std::pair<std::string, std::string>, std::size_t> counts;
  for (const Finding& it : findings) ++counts[{it.rule, it.cause}];
  Notes notes;
  for (const Finding& it : findings) {
    const std::size_t count = std::exchange(counts[{it.rule, it.cause}], 0);
    if (count == 0 || it.severity == Severity::note) continue;
    const std::string others = count == 1 ? "" : fmt::format(" (and {})", counted(count - 1, "more file"));
    notes.push_back({fmt::format("`{}`{}: {}", it.file, others, it.message), it.hint});
  }
  return notes;
}

}  // namespace wheelfix::check
