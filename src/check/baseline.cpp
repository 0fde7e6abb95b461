#include "wheelfix/check/baseline.hpp"

#include "wheelfix/io/file.hpp"
#include "wheelfix/io/json.hpp"
#include "wheelfix/size/comparison.hpp"

namespace wheelfix::check {
namespace {

std::set<std::string> subjects_of(const Finding& finding) {
  std::set<std::string> subjects;
  for (const std::string& it : finding.subjects) subjects.insert(size::lasting_name(it));
  return subjects;
}

/// For a finding without subjects: what stands in its message in backticks, or if nothing does, its words.
std::set<std::string> names_in(const Finding& finding) {
  std::set<std::string> names(finding.symbols.begin(), finding.symbols.end());
  const Strings parts = split(finding.message, "`");
  for (std::size_t i = 1; i < parts.size(); i += 2) names.insert(size::lasting_name(parts[i]));
  if (!names.empty()) return names;
  for (const std::string& word : words(finding.message, " ,0123456789.")) {
    if (!word.ends_with('B')) names.insert(word);
  }
  return names;
}

/// Nothing for a rule of a later release.
std::optional<Finding> finding_of(const JsonValue& json) {
  const std::string severity = json.at("severity");
  const std::optional<Rule> rule = rule_named(json.at("rule").get<std::string>());
  if (!rule) return std::nullopt;
  Finding finding{*rule, Severity::note, json.at("file"), json.at("message"), ""};
  if (severity != "note") finding.severity = severity == "error" ? Severity::error : Severity::warning;
  finding.symbols = json.value("symbols", Strings{});
  finding.subjects = json.value("subjects", Strings{});
  return finding;
}

}  // namespace

Baseline::Baseline(const std::string& path) {
  if (path.empty()) return;
  try {
    const JsonValue report = parse_json(read_text(path));
    for (const JsonValue& wheel : report.at("wheels")) {
      const auto name = wheel::FileName::parse(base_name(wheel.at("wheel").get<std::string>()));
      for (const JsonValue& list : {wheel.at("findings"), wheel.value("known", JsonValue::array())}) {
        for (const JsonValue& json : list) {
          const std::optional<Finding> it = finding_of(json);
          if (!it) continue;
          const bool lists_none = it->subjects.empty();
          known_.emplace(std::pair(it->rule, size::lasting_name(it->file)),
                         Known{name ? wheel::normalise(name->name) : "", it->severity,
                               lists_none ? names_in(*it) : subjects_of(*it), lists_none});
        }
      }
    }
  } catch (const JsonValue::exception&) {
    throw misused("`--baseline {}` is not a report of `check`", path)
        .with_hint("make one with `wheelfix check --format json`");
  }
}

bool Baseline::has(const wheel::Package& package, const Finding& finding) const {
  const std::set<std::string> names = names_in(finding);
  const std::set<std::string> subjects = subjects_of(finding);
  const auto [first, last] = known_.equal_range({finding.rule, size::lasting_name(finding.file)});
  return std::any_of(first, last, [&](const auto& entry) {
    const Known& it = entry.second;
    const bool by_subjects = !subjects.empty() && std::ranges::includes(it.subjects, subjects);
    const bool by_message = it.is_from_message && std::ranges::includes(it.subjects, names);
    return (it.distribution.empty() || it.distribution == package.name()) && it.severity >= finding.severity &&
           (by_subjects || by_message);
  });
}

}  // namespace wheelfix::check
