#include "wheelfix/cli/baseline.hpp"

#include <nlohmann/json.hpp>

#include "wheelfix/check/comparison.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix::cli {
namespace {

using check::Severity;

/// What a finding is about stands in backticks. One that names nothing is known by its words.
std::set<std::string> names_in(const check::Finding& finding) {
  std::set<std::string> names(finding.symbols.begin(), finding.symbols.end());
  const Strings parts = split(finding.message, "`");
  for (std::size_t i = 1; i < parts.size(); i += 2) names.insert(check::lasting_name(parts[i]));
  if (!names.empty()) return names;
  for (const std::string& word : words(finding.message, " ,0123456789.")) {
    if (!word.ends_with('B')) names.insert(word);
  }
  return names;
}

check::Finding finding_of(const nlohmann::json& json) {
  const std::string severity = json.at("severity");
  check::Finding finding{json.at("rule"), Severity::note, json.at("file"), json.at("message"), ""};
  if (severity != "note") finding.severity = severity == "error" ? Severity::error : Severity::warning;
  finding.symbols = json.value("symbols", Strings{});
  return finding;
}

}  // namespace

Baseline::Baseline(const std::string& path) {
  if (path.empty()) return;
  try {
    const auto shallow = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) { return depth < 8; };
    const nlohmann::json report = nlohmann::json::parse(read_text(path), shallow);
    for (const nlohmann::json& wheel : report.at("wheels")) {
      const auto name = wheel::FileName::parse(base_name(wheel.at("wheel").get<std::string>()));
      for (const nlohmann::json& list : {wheel.at("findings"), wheel.value("known", nlohmann::json::array())}) {
        for (const nlohmann::json& json : list) {
          const check::Finding it = finding_of(json);
          known_.emplace(std::pair(it.rule, check::lasting_name(it.file)),
                         Known{name ? wheel::normalise(name->name) : "", it.severity, names_in(it)});
        }
      }
    }
  } catch (const nlohmann::json::exception&) {
    throw misused("`--baseline {}` is not a report of `check`", path)
        .with_hint("make one with `wheelfix check --format json`");
  }
}

bool Baseline::has(const wheel::Package& package, const check::Finding& finding) const {
  const std::set<std::string> names = names_in(finding);
  const auto [first, last] = known_.equal_range({finding.rule, check::lasting_name(finding.file)});
  return std::any_of(first, last, [&](const auto& entry) {
    const Known& it = entry.second;
    return (it.distribution.empty() || it.distribution == package.name()) && it.severity >= finding.severity &&
           std::ranges::includes(it.names, names);
  });
}

}  // namespace wheelfix::cli
