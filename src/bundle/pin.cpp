#include "wheelfix/bundle/pin.hpp"

#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::bundle {
namespace {

/// The requirement's line, narrowed to one minor release. Its bounds within that release stay.
std::string narrowed(const wheel::Requirement& requirement, const wheel::Version& built) {
  const wheel::Version minor{built.epoch, {built.number(0), built.number(1)}};
  Strings clauses{fmt::format("=={}.*", minor.spelled())};
  for (const wheel::Clause& it : wheel::parse_specifier(requirement.versions).value_or(std::vector<wheel::Clause>{})) {
    const bool is_within = it.version.number(0) == built.number(0) && it.version.number(1) == built.number(1);
    if (it.relation == "===" || (it.relation == "==" && !it.wildcard)) clauses.clear();
    if (it.relation == "===" || (is_within && (it.version.release.size() > 2 || clauses.empty())))
      add_once(clauses, it.relation + it.text);
  }
  const std::string extras = requirement.extras.empty() ? "" : "[" + join(requirement.extras, ",") + "]";
  return requirement.name + extras + join(clauses, ",") + (requirement.marker.empty() ? "" : "; " + requirement.marker);
}

void pin(const std::string& name, const tree::Tree& built_against, wheel::Headers& metadata, Findings& findings) {
  const std::string text = built_against.package().metadata.get("Version");
  const std::optional<wheel::Version> built = wheel::Version::parse(text);
  if (!built) throw refused("`--pin {}`: `{}` has `{}`, which is no version", name, built_against.path(), text);
  Strings lines = metadata.all("Requires-Dist");
  Strings pinned;
  Strings others;
  for (std::string& line : lines) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(line);
    if (!requirement || requirement->name != name) continue;
    // Of several lines for one name, the others are for other Pythons or platforms.
    if (!requirement->url.empty() || !wheel::admits(requirement->versions, *built)) {
      others.push_back(line);
      continue;
    }
    line = narrowed(*requirement, *built);
    pinned.push_back(line);
  }
  if (pinned.empty() && !others.empty()) {
    throw refused("`--pin {}`: it requires {}, but `{}` has {}", name, listed(others), built_against.path(), text)
        .with_hint("bundle where the release that it was built against is installed, or correct the requirement");
  }
  metadata.set("Requires-Dist", lines);
  if (pinned.empty()) {
    pinned.push_back(narrowed({name}, *built));
    plan::add_requirement(metadata, pinned.back(), findings);
  }
  findings.push_back(note(Rule::requirement,
                          fmt::format("it requires {}, after `{}`", listed(pinned), built_against.path()),
                          "give the release's other wheels the same requirement"));
}

}  // namespace

plan::Revision pin_requirements(const tree::Tree& wheel, const Strings& names, const ExternalWheels& external) {
  plan::Revision revision;
  if (names.empty()) return revision;
  wheel::Headers metadata = wheel.package().metadata;
  for (const std::string& given : names) {
    if (!wheel::is_valid_name(given))
      throw misused("`--pin {}` is not a distribution's name", given).with_hint("`--add-requires` takes a range");
    const std::string name = wheel::normalise(given);
    const tree::Tree* built_against = external.find_distribution(name);
    if (built_against == nullptr) {
      throw refused("`--pin {}`: it is not installed here, so the release that was built against is unknown", given)
          .with_hint("bundle in the build's environment, or give its wheel with `--link`");
    }
    pin(name, *built_against, metadata, revision.findings);
  }
  revision.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return revision;
}

}  // namespace wheelfix::bundle
