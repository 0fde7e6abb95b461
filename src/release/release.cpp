#include "wheelfix/release/release.hpp"

#include <fmt/format.h>

namespace wheelfix::release {
namespace {

using Lines = std::map<std::string, std::string>;

std::string normal_specifier(const std::string& text) {
  Strings clauses;
  for (wheel::Clause& clause : wheel::parse_specifier(text).value_or(std::vector<wheel::Clause>{})) {
    // `>=1.0` and `>=1` are equivalent, but `~=1.0` and `~=1.0.0` are not.
    std::vector<std::uint64_t>& release = clause.version.release;
    while (!clause.wildcard && clause.relation != "~=" && release.size() > 1 && release.back() == 0) release.pop_back();
    clauses.push_back(clause.relation + (clause.relation == "===" ? clause.text : clause.version.spelled()) +
                      (clause.wildcard ? ".*" : ""));
  }
  std::ranges::sort(clauses);
  return join(clauses, ",");
}

/// Maps the normalised form of each requirement to its original text. Build backends differ in spacing, quoting, letter
/// case and order.
Lines lines_of(const wheel::Package& package) {
  Lines lines;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    wheel::Requirement requirement = wheel::Requirement::parse(text).value_or(wheel::Requirement{text});
    std::ranges::sort(requirement.extras);
    const std::string marker = replace_all(join(split_nonempty(requirement.marker, " \t"), ""), "'", "\"");
    lines.emplace(fmt::format("{}[{}]{}@{};{}", requirement.name, join(requirement.extras, ","),
                              normal_specifier(requirement.versions), requirement.url, marker),
                  text);
  }
  if (const std::string bound = package.metadata.get("Requires-Python"); !bound.empty())
    lines.emplace("Requires-Python " + normal_specifier(bound), "Requires-Python: " + bound);
  return lines;
}

Strings only_in(const Lines& one, const Lines& other) {
  Strings texts;
  for (const auto& [key, text] : one) {
    if (!other.contains(key)) texts.push_back(text);
  }
  return texts;
}

std::string describe_difference(const std::string& other, const Strings& missing, const Strings& extra) {
  if (extra.empty())
    return fmt::format("requirements differ from those of `{}`: this wheel omits {}", other, format_list(missing));
  if (missing.empty())
    return fmt::format("requirements differ from those of `{}`: this wheel adds {}", other, format_list(extra));
  return fmt::format("requirements differ from those of `{}`: this wheel omits {}, and adds {}", other,
                     format_list(missing), format_list(extra));
}

}  // namespace

Findings Releases::add(const wheel::Package& package) {
  const std::optional<wheel::Version> version = wheel::Version::parse(package.metadata.get("Version"));
  if (!version) return {};
  const Lines lines = lines_of(package);
  const FirstWheel& first =
      releases_.try_emplace({package.name(), version->spelled()}, FirstWheel{base_name(package.path), lines})
          .first->second;
  const Strings missing = only_in(first.lines, lines);
  const Strings extra = only_in(lines, first.lines);
  if (missing.empty() && extra.empty()) return {};
  Finding finding{
      Rule::requirement, Severity::warning, package.member("METADATA"), describe_difference(first.file, missing, extra),
      "declare the same requirements in every wheel, using markers such as `platform_machine` where needed"};
  finding.with_note("lockfile tools read the metadata of one wheel, and apply it to all wheels of the release");
  return {finding.about(missing).about(extra)};
}

}  // namespace wheelfix::release
