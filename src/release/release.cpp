#include "wheelfix/release/release.hpp"

#include <fmt/format.h>

namespace wheelfix::release {
namespace {

using Lines = std::map<std::string, std::string>;

std::string normal_specifier(const std::string& text) {
  Strings clauses;
  for (wheel::Clause& it : wheel::parse_specifier(text).value_or(std::vector<wheel::Clause>{})) {
    // `>=1.0` and `>=1` are one, but `~=1.0` and `~=1.0.0` are not.
    std::vector<std::uint64_t>& release = it.version.release;
    while (!it.wildcard && it.relation != "~=" && release.size() > 1 && release.back() == 0) release.pop_back();
    clauses.push_back(it.relation + (it.relation == "===" ? it.text : it.version.spelled()) +
                      (it.wildcard ? ".*" : ""));
  }
  std::ranges::sort(clauses);
  return join(clauses, ",");
}

/// Build back ends differ in their spaces, quotes, letter case and order.
Lines lines_of(const wheel::Package& package) {
  Lines lines;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    wheel::Requirement it = wheel::Requirement::parse(text).value_or(wheel::Requirement{text});
    std::ranges::sort(it.extras);
    const std::string marker = replace_all(join(split_nonempty(it.marker, " \t"), ""), "'", "\"");
    lines.emplace(
        fmt::format("{}[{}]{}@{};{}", it.name, join(it.extras, ","), normal_specifier(it.versions), it.url, marker),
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

}  // namespace

Findings Releases::add(const wheel::Package& package) {
  const std::optional<wheel::Version> version = wheel::Version::parse(package.metadata.get("Version"));
  if (!version) return {};
  const Lines lines = lines_of(package);
  const First& first =
      releases_.try_emplace({package.name(), version->spelled()}, First{base_name(package.path), lines}).first->second;
  const Strings lacking = only_in(first.lines, lines);
  const Strings extra = only_in(lines, first.lines);
  Strings parts;
  if (!lacking.empty()) parts.push_back("only that one has " + format_list(lacking));
  if (!extra.empty()) parts.push_back("only this one has " + format_list(extra));
  if (parts.empty()) return {};
  Finding finding{Rule::requirement, Severity::warning, package.member("METADATA"),
                  fmt::format("its requirements differ from those of `{}`, and lockers read one wheel's for all: {}",
                              first.file, join(parts, "; ")),
                  "give every wheel of the release the same lines, with markers such as `platform_machine`"};
  return {finding.about(lacking).about(extra)};
}

}  // namespace wheelfix::release
