#include "wheelfix/plan/metadata_edits.hpp"

#include "wheelfix/plan/matching.hpp"
#include "wheelfix/wheel/metadata_fields.hpp"

namespace wheelfix::plan {
namespace {

/// Returns the field's name at the start of `text`, in its usual spelling if it is known.
std::string parse_field_name(std::string_view flag, const std::string& text) {
  const std::string typed(trim(std::string_view(text).substr(0, text.find('='))));
  if (printable(text) != text)
    throw usage_error("the value of `{}` has a line break or a control character: `{}`", flag, text);
  if (!wheel::is_valid_name(typed)) {
    throw usage_error("invalid field name in `{} {}`", flag, text)
        .with_hint("write it as FIELD=VALUE, as in `'Requires-Python=>=3.10'`");
  }
  const wheel::MetadataField* field = wheel::find_metadata_field(replace_all(typed, "_", "-"));
  if (field != nullptr && (field->name == "Name" || field->name == "Version")) {
    throw usage_error("`{}` cannot change `{}`, which is also part of the wheel's file name", flag, field->name)
        .with_hint("use `--set-name` or `--set-version`");
  }
  return field == nullptr ? typed : field->name;
}

/// Replaces a field that may appear only once, and otherwise adds a line.
void set_field(wheel::Headers& metadata, const std::string& name, const std::string& value, Findings& findings) {
  if (name == "Requires-Dist") return add_requirement(metadata, value, findings);
  const wheel::MetadataField* field = wheel::find_metadata_field(name);
  if (field != nullptr) wheel::require_metadata_version(metadata, field->first_version);
  if (field == nullptr || field->is_single) return metadata.set(name, {value});
  if (contains(metadata.all(name), value)) return;
  const auto has_same_label = [&](const std::string& old) {
    return old.substr(0, old.find(',')) == value.substr(0, value.find(','));
  };
  if (name == "Project-URL") metadata.remove(name, has_same_label);
  metadata.add(name, value);
}

}  // namespace

std::pair<std::string, std::string> parse_field_to_set(const std::string& text) {
  const std::string name = parse_field_name("--set-metadata", text);
  const std::string value(has(text, "=") ? trim(std::string_view(text).substr(text.find('=') + 1)) : "");
  if (value.empty()) {
    throw usage_error("`--set-metadata {}` has no value", text)
        .with_hint({"write it as FIELD=VALUE", "to remove a field, use `--remove-metadata`"});
  }
  if (name == "Description") throw usage_error("`--set-metadata` cannot change the description");
  return {name, value};
}

std::pair<std::string, std::string> parse_field_to_remove(const std::string& text) {
  return {parse_field_name("--remove-metadata", text), has(text, "=") ? text.substr(text.find('=') + 1) : "*"};
}

void add_requirement(wheel::Headers& metadata, const std::string& text, Findings& findings) {
  const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
  if (!requirement || printable(text) != text) {
    throw usage_error("invalid requirement `{}`", text)
        .with_hint("use the form `name[extra]>=1.0,<2; sys_platform == 'linux'`");
  }
  if (!requirement->url.empty())
    findings.push_back(warning(Rule::metadata, fmt::format("PyPI rejects requirements that have a URL: `{}`", text),
                               "to publish on PyPI, use a version specifier instead"));
  if (!contains(metadata.all("Requires-Dist"), trim(text))) metadata.add("Requires-Dist", trim(text));
  wheel::require_metadata_version(metadata, "1.2");

  // pip installs an extra's requirements only if the extra is declared.
  Strings declared;
  for (const std::string& extra : metadata.all("Provides-Extra")) declared.push_back(wheel::normalise(extra));
  for (const std::string& extra : requirement->for_extras()) {
    if (!wheel::is_valid_name(extra)) {
      throw usage_error("invalid extra name `{}`", extra)
          .with_hint("use letters and digits, with `-`, `_` or `.` only between them");
    }
    if (!contains(declared, extra)) metadata.add("Provides-Extra", extra);
    wheel::require_metadata_version(metadata, "2.1");
  }
}

Revision edit_metadata(const tree::Tree& wheel, const Edits& step) {
  const PackageEdits& edits = step.package;
  Revision revision;
  if (!edits.changes_requirements() && !edits.changes_fields()) return revision;
  wheel::Headers metadata = wheel.package().metadata;
  for (const auto& removal : edits.remove_metadata) {
    const std::string& name = removal.first;
    const std::string& glob = removal.second;
    const auto is_match = [&](const std::string& value) { return value == glob || matches(glob, value); };
    if (metadata.remove(name, is_match) != 0) continue;
    const Strings values = wheel.package().metadata.all(name);
    report_unmatched(
        step,
        warning(Rule::unmatched, fmt::format("`--remove-metadata {}={}` matches nothing", name, glob))
            .with_note(values.empty() ? "METADATA has no such field" : "the field's values are " + format_list(values)),
        revision.findings);
  }
  Strings names;
  for (const std::string& text : metadata.all("Requires-Dist")) names.push_back(wheel::required_name(text));
  for (const std::string& given : edits.remove_requires) {
    const std::string glob = replace_all(replace_all(lower(given), "_", "-"), ".", "-");
    require_match(step, "--remove-requires", glob, names, revision.findings);
    metadata.remove("Requires-Dist",
                    [&](const std::string& text) { return matches(glob, wheel::required_name(text)); });
  }
  for (const auto& [name, value] : edits.set_metadata) set_field(metadata, name, value, revision.findings);
  for (const std::string& text : edits.add_requires) add_requirement(metadata, text, revision.findings);
  revision.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return revision;
}

}  // namespace wheelfix::plan
