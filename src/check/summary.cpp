#include "wheelfix/check/summary.hpp"

#include <map>

#include <fmt/format.h>
#include <utility>
#include "wheelfix/elf/names.hpp"

namespace wheelfix::check {

std::string for_people(const std::string& message) {
  Strings parts = split(message, "`");
  for (std::string& part : parts) {
    const std::size_t version = std::min(part.find('@'), part.size());
    part = elf::demangled(part.substr(0, version)) + part.substr(version);
  }
  return join(parts, "`");
}

Findings as_warnings(const Findings& findings) {
  std::map<std::pair<Rule, std::string>, std::size_t> counts;
  for (const Finding& it : findings) ++counts[{it.rule, it.cause_or_message()}];
  Findings warnings;
  for (const Finding& it : findings) {
    const std::size_t count = std::exchange(counts[{it.rule, it.cause_or_message()}], 0);
    if (count == 0 || it.severity == Severity::note) continue;
    Finding& told = warnings.emplace_back(it);
    told.severity = Severity::warning;
    if (count > 1) told.message += fmt::format(" (and {})", counted(count - 1, "more file"));
  }
  return warnings;
}

}  // namespace wheelfix::check
