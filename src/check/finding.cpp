#include "wheelfix/check/finding.hpp"

#include <array>
#include <map>

#include "wheelfix/elf/names.hpp"

namespace wheelfix::check {

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(severity));
}

std::string for_people(const std::string& message) {
  Strings parts = split(message, "`");
  for (std::string& part : parts) {
    const std::size_t version = std::min(part.find('@'), part.size());
    part = elf::demangled(part.substr(0, version)) + part.substr(version);
  }
  return join(parts, "`");
}

Notes as_warnings(const Findings& findings) {
  std::map<std::pair<std::string, std::string>, std::size_t> counts;
  for (const Finding& it : findings) ++counts[{it.rule, it.cause}];
  Notes notes;
  for (const Finding& it : findings) {
    const std::size_t count = std::exchange(counts[{it.rule, it.cause}], 0);
    if (count == 0 || it.severity == Severity::note) continue;
    const std::string others = count == 1 ? "" : fmt::format(" (and {})", counted(count - 1, "more file"));
    notes.push_back({fmt::format("`{}`{}: {}", it.file, others, for_people(it.message)), it.hint});
  }
  return notes;
}

}  // namespace wheelfix::check
