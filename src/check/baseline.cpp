#include "wheelfix/check/baseline.hpp"

#include "wheelfix/io/file.hpp"
#include "wheelfix/io/json.hpp"
#include "wheelfix/size/comparison.hpp"

namespace wheelfix::check {
namespace {

std::set<std::string> lasting_names(const Strings& names) {
  std::set<std::string> lasting;
  for (const std::string& name : names) lasting.insert(size::stable_name(name));
  return lasting;
}

/// Returns true if a stored message mentions the subject, in backticks or as plain words.
bool is_mentioned(const std::string& subject, const std::string& message) {
  const Strings parts = split(message, "`");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const bool is_quoted = i % 2 == 1;
    if (is_quoted ? size::stable_name(parts[i]) == size::stable_name(subject) : has(parts[i], subject)) return true;
  }
  return false;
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
          const std::optional<Rule> rule = rule_named(json.at("rule").get<std::string>());
          if (!rule) continue;  // a rule from a later version of wheelfix
          Entry entry{name ? wheel::normalise(name->name) : "", Severity::note,
                      lasting_names(json.value("subjects", json.value("symbols", Strings{}))), json.at("message")};
          const std::string severity = json.at("severity");
          if (severity != "note") entry.severity = severity == "error" ? Severity::error : Severity::warning;
          entries_.emplace(std::pair(*rule, size::stable_name(json.at("file"))), std::move(entry));
        }
      }
    }
  } catch (const JsonValue::exception&) {
    throw usage_error("invalid `--baseline` file `{}`: not a JSON report from `wheelfix check`", path)
        .with_hint("create a baseline with `wheelfix check --format json WHEEL > FILE`");
  }
}

bool Baseline::Entry::covers(const Finding& finding) const {
  if (!subjects.empty()) return std::ranges::includes(subjects, lasting_names(finding.subjects));
  // Earlier versions of wheelfix stored some findings without subjects or a kind. Their names appear only in the
  // message, which shortens a long list to its first few items.
  const bool is_abridged = matches("*` and [0-9]* more*", message);
  const auto is_known = [&](const std::string& subject) {
    return subject == finding.kind || is_mentioned(subject, message);
  };
  return is_abridged ? std::ranges::any_of(finding.subjects, is_known)
                     : std::ranges::all_of(finding.subjects, is_known);
}

bool Baseline::has(const wheel::Package& package, const Finding& finding) const {
  const auto [first, last] = entries_.equal_range({finding.rule, size::stable_name(finding.file)});
  return std::any_of(first, last, [&](const auto& item) {
    const Entry& entry = item.second;
    return (entry.distribution.empty() || entry.distribution == package.name()) && entry.severity >= finding.severity &&
           entry.covers(finding);
  });
}

}  // namespace wheelfix::check
