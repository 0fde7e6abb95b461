#include "wheelfix/plan/requirements.hpp"

#include "wheelfix/plan/matching.hpp"

namespace wheelfix::plan {
namespace {

/// Raises Metadata-Version to the first that has a field, since PyPI refuses a field that is newer.
void require_metadata_version(wheel::Headers& metadata, const std::string& first) {
  if (wheel::Version::parse(metadata.get("Metadata-Version")) < wheel::Version::parse(first))
    metadata.set("Metadata-Version", {first});
}

}  // namespace

void add_requirement(wheel::Headers& metadata, const std::string& text, Findings& findings) {
  const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
  if (!requirement || printable(text) != text) {
    throw misused("`{}` is not a requirement that installers accept", text)
        .with_hint("write it as `name[extra]>=1.0,<2; sys_platform == 'linux'`");
  }
  if (!requirement->url.empty())
    findings.push_back(warning(Rule::metadata, fmt::format("PyPI refuses a requirement with a URL: `{}`", text)));
  if (!contains(metadata.all("Requires-Dist"), trim(text))) metadata.add("Requires-Dist", trim(text));
  require_metadata_version(metadata, "1.2");

  // pip installs an extra's requirements only if the extra is declared.
  Strings declared;
  for (const std::string& extra : metadata.all("Provides-Extra")) declared.push_back(wheel::normalise(extra));
  for (const std::string& extra : requirement->for_extras()) {
    if (!wheel::is_valid_name(extra)) throw misused("`{}` cannot be the name of an extra", extra);
    if (!contains(declared, extra)) metadata.add("Provides-Extra", extra);
    require_metadata_version(metadata, "2.1");
  }
}

Revision edit_requirements(const tree::Tree& wheel, const Edits& step) {
  Revision revision;
  if (!step.changes_requirements()) return revision;
  wheel::Headers metadata = wheel.package().metadata;
  Strings names;
  for (const std::string& text : metadata.all("Requires-Dist")) names.push_back(wheel::required_name(text));
  for (const std::string& given : step.remove_requires) {
    const std::string glob = replace_all(replace_all(lower(given), "_", "-"), ".", "-");
    require_match(step, "--remove-requires", glob, names, revision.findings);
    metadata.remove("Requires-Dist", [&](const std::string& it) { return matches(glob, wheel::required_name(it)); });
  }
  for (const std::string& text : step.add_requires) add_requirement(metadata, text, revision.findings);
  revision.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return revision;
}

}  // namespace wheelfix::plan
