#include "wheelfix/plan/local_version.hpp"

#include "wheelfix/provenance/sbom.hpp"

namespace wheelfix::plan {
namespace {

std::string with_label(const std::string& version, const std::string& label) {
  return version.substr(0, version.find('+')) + "+" + label;
}

/// The same member, in a wheel whose own directories have the label.
std::string relabelled(const std::string& member, const std::string& label) {
  const std::string top = member.substr(0, member.find('/'));
  if (top == member || !matches_any({"*-*.dist-info", "*-*.data"}, top)) return member;
  const std::size_t suffix = top.rfind('.');
  return with_label(top.substr(0, suffix), label) + member.substr(suffix);
}

Revision set_version(const tree::Tree& wheel, const std::string& label) {
  const wheel::Package& package = wheel.package();
  const std::string version = package.metadata.get("Version");
  Revision revision;
  if (has(version, "+") && !wheel::same_version(version, with_label(version, label))) {
    revision.findings.push_back(
        warning(Rule::metadata,
                fmt::format("`--local-version` replaces the label of `{}`, which others may require", version)));
  }
  wheel::Headers metadata = package.metadata;
  if (version != with_label(version, label)) metadata.set("Version", {with_label(version, label)});
  revision.put_text(wheel, package.member("METADATA"), metadata.text());
  return revision;
}

Revision rewrite_sbom(const tree::Tree& wheel, const std::string& label) {
  Revision revision;
  std::vector<provenance::SbomEntry> entries = provenance::read_sbom(wheel);
  if (entries.empty()) return revision;
  for (provenance::SbomEntry& entry : entries) {
    entry.member = relabelled(entry.member, label);
    if (!entry.licences) continue;
    for (std::string& licence : *entry.licences) licence = relabelled(licence, label);
  }
  revision.put_text(wheel, wheel.package().member(provenance::kSbomMember),
                    provenance::sbom_text(wheel.package(), entries));
  return revision;
}

Revision rename_directories(const tree::Tree& wheel, const std::string& label) {
  Revision revision;
  for (const tree::FilePtr& file : wheel.files()) {
    const std::string name = relabelled(file->name(), label);
    if (name == file->name()) continue;
    if (wheel.find(name)) throw refused("`--local-version` would put `{}` in the place of `{}`", file->name(), name);
    revision.dropped.push_back(file->name());
    revision.put.push_back({file->renamed(name), {Transform::move}, file->name()});
  }
  return revision;
}

}  // namespace

std::string parse_local_label(const std::string& text) {
  const std::optional<wheel::Version> version = wheel::Version::parse(text.starts_with('+') ? "0" + text : "0+" + text);
  if (!version || version->local.empty())
    throw misused("`{}` cannot be a local version", text).with_hint("use letters, digits and dots, as in `cu130.sm90`");
  return version->spelled().substr(2);
}

std::string local_label_of(const EditSteps& steps) {
  std::string label;
  for (const Edits& step : steps) {
    if (!step.local_version.empty()) label = step.local_version;
  }
  return label;
}

std::string file_name_with_label(const std::string& name, const std::string& label) {
  std::optional<wheel::FileName> parsed = wheel::FileName::parse(name);
  if (!parsed || label.empty()) return name;
  parsed->version = with_label(parsed->version, label);
  return parsed->spelled();
}

Plan with_local_version(const Plan& plan, const std::string& label) {
  if (label.empty()) return plan;
  Plan next = plan.revised(set_version(plan.result(), label));
  next = next.revised(rewrite_sbom(next.result(), label));
  return next.revised(rename_directories(next.result(), label));
}

}  // namespace wheelfix::plan
