#include "wheelfix/plan/identity.hpp"

#include "plan/regressions.hpp"
#include "wheelfix/io/json.hpp"
#include "wheelfix/plan/members.hpp"
#include "wheelfix/provenance/sbom.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/modules.hpp"

namespace wheelfix::plan {
namespace {

/// Combines the steps. A later step overrides an earlier one, and a new version discards an earlier label.
Identity identity_of(const EditSteps& steps) {
  Identity all;
  for (const Edits& step : steps) {
    const Identity& one = step.package.identity;
    if (!one.name.empty()) all.name = one.name;
    if (!one.version.empty()) all = {all.name, one.version};
    if (!one.label.empty()) all.label = one.label;
  }
  return all;
}

/// Returns true if a step that sets this part has `--force`.
bool is_forced(const EditSteps& steps, std::string Identity::* part) {
  return std::ranges::any_of(steps,
                             [&](const Edits& step) { return step.force && !(step.package.identity.*part).empty(); });
}

std::string version_after(const Identity& identity, const std::string& old) {
  const std::string& version = identity.version.empty() ? old : identity.version;
  return identity.label.empty() ? version : version.substr(0, version.find('+')) + "+" + identity.label;
}

/// Returns the name as it is spelled in a wheel's file name and directories.
std::string escaped_name_after(const Identity& identity, const std::string& old) {
  return identity.name.empty() ? old : replace_all(wheel::normalise(identity.name), "-", "_");
}

std::string file_name_after(const Identity& identity, const std::string& name) {
  std::optional<wheel::FileName> parsed = wheel::FileName::parse(name);
  if (!parsed || identity == Identity{}) return name;
  parsed->name = escaped_name_after(identity, parsed->name);
  parsed->version = version_after(identity, parsed->version);
  return parsed->spelled();
}

/// Updates the requirements that a distribution has on itself, through which one extra includes another. Notes the
/// ones that pin another package to the old version, since that package is usually released together with this one.
Strings requirements_after(const wheel::Package& package, const wheel::Headers& metadata, Findings& findings) {
  const std::optional<wheel::Version> before = wheel::Version::parse(package.metadata.get("Version"));
  const std::optional<wheel::Version> after = wheel::Version::parse(metadata.get("Version"));
  Strings texts = package.metadata.all("Requires-Dist");
  for (std::string& text : texts) {
    std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement) continue;
    const bool is_outdated = before && after && wheel::satisfies_specifier(requirement->versions, *before) &&
                             !wheel::satisfies_specifier(requirement->versions, *after);
    if (requirement->name == package.name()) {
      const std::string unchanged = requirement->spelled();
      requirement->name = wheel::normalise(metadata.get("Name"));
      if (is_outdated) requirement->versions = "==" + metadata.get("Version");
      if (requirement->spelled() != unchanged) text = requirement->spelled();
    } else if (is_outdated && requirement->versions == "==" + package.metadata.get("Version")) {
      requirement->versions = "==" + metadata.get("Version");
      findings.push_back(note(Rule::requirement, fmt::format("the requirement `{}` still pins the old version", text),
                              fmt::format("if that package gets the new version too, pass `--remove-requires {} "
                                          "--add-requires {}`",
                                          requirement->name, shell_word(requirement->spelled())))
                             .about({requirement->name}));
    }
  }
  return texts;
}

Revision rewrite_metadata(const tree::Tree& wheel, const Identity& identity) {
  const wheel::Package& package = wheel.package();
  Revision revision{.file_name = file_name_after(identity, base_name(package.path))};
  wheel::Headers metadata = package.metadata;
  const auto set = [&](std::string_view key, const Strings& values) {
    if (metadata.all(key) != values) metadata.set(key, values);
  };
  const std::string old = package.metadata.get("Version");
  if (!identity.name.empty()) set("Name", {identity.name});
  set("Version", {version_after(identity, old)});
  set("Requires-Dist", requirements_after(package, metadata, revision.findings));
  if (identity.version.empty() && has(old, "+") && !wheel::same_version(old, metadata.get("Version"))) {
    revision.findings.push_back(
        warning(Rule::metadata, fmt::format("`--local-version` replaces the existing label of version `{}`", old),
                "update any requirement that pins the old version"));
  }
  revision.put_text(wheel, package.member("METADATA"), metadata.text());
  return revision;
}

/// Updates each mention of the wheel itself in a CycloneDX document, where its package URL identifies it.
void replace_component(JsonValue& value, const std::string& old_purl, const wheel::Package& package) {
  const std::string version = package.metadata.get("Version");
  if (value == old_purl) value = provenance::purl("pypi", package.name(), version);
  if (value.is_object() && json_string(value, "purl") == old_purl)
    value.update({{"name", package.name()}, {"version", version}});
  if (!value.is_structured()) return;
  for (JsonValue& child : value) replace_component(child, old_purl, package);
}

/// Updates the SBOMs that other tools, such as auditwheel, wrote for the wheel.
Revision rewrite_other_sboms(const tree::Tree& wheel, const std::string& old_name) {
  const wheel::Package& package = wheel.package();
  Revision revision;
  for (const tree::FilePtr& file : wheel.files()) {
    if (!file->name().starts_with(package.member("sboms/")) || file->size() > limits::kMetadata.most ||
        file->name() == package.member(provenance::kSbomMember))
      continue;
    JsonValue sbom = parse_json(text_of(file->content()));
    const JsonValue::json_pointer place("/metadata/component");
    if (!sbom.is_object() || !sbom.contains(place)) continue;
    const std::string purl = json_string(sbom[place], "purl");
    if (!purl.starts_with("pkg:pypi/") || wheel::normalise(json_string(sbom[place], "name")) != old_name) continue;
    replace_component(sbom, purl, package);
    revision.put_text(wheel, file->name(), sbom.dump(2) + "\n");
  }
  return revision;
}

Plan with_identity(const Plan& plan, const Identity& identity, bool force) {
  if (identity == Identity{}) return plan;
  const wheel::Package& package = plan.result().package();
  const wheel::FileName old = package.proper_name();
  const std::string stem = escaped_name_after(identity, old.name) + "-" + version_after(identity, old.version);
  std::map<std::string, std::string> names;
  for (const tree::FilePtr& file : plan.result().files()) {
    const std::string name = with_wheel_stem(file->name(), stem);
    if (name == file->name()) continue;
    if (plan.result().find(name)) {
      throw refusal_error("cannot rename `{}`: `{}` already exists", file->name(), name)
          .with_hint("remove one of the two with `--remove-file`");
    }
    names[file->name()] = name;
  }
  Plan next = plan.revised(rewrite_metadata(plan.result(), identity));
  if (names.empty()) return next;
  if (package.is_variant) {
    const Finding unlisted = variant_regression(
        "this is a per-GPU wheel from `wheelfix variants`, and its name or version would no longer match the "
        "`*-variants.json` that lists it",
        "version");
    next = next.revised({.findings = enforce({unlisted}, force)});
  }
  next = with_new_names(next, names);
  return next.revised(rewrite_other_sboms(next.result(), package.name()));
}

/// Finds the Python code that looks up the distribution's metadata under `name`.
Findings find_lookups_of(const std::string& name, const tree::Tree& wheel, const Context& context) {
  std::vector<tree::FilePtr> sources = wheel.files();
  std::erase_if(sources, [](const tree::FilePtr& file) { return !resolve::is_python_source(*file); });
  const resolve::Installation installation(wheel.part(sources, wheel.dist_infos()));
  const resolve::Distribution& distribution = installation.distributions().front();
  std::vector<std::optional<bool>> is_certain(sources.size());  // unset for a file with no lookup
  context.workers.for_each(sources.size(), [&](std::size_t i) {
    const std::string text = text_of(sources[i]->content());
    if (!has(text, "metadata") && !has(text, "get_distribution")) return;
    for (const python::MetadataLookup& lookup : python::scan_source(text).metadata_lookups) {
      if (wheel::normalise(lookup.distribution(distribution.path_of(sources[i]->name()))) == name)
        is_certain[i] = is_certain[i].value_or(false) || lookup.is_certain;
    }
  });
  const Lazy<resolve::OnImport> on_import(
      [&] { return installation.modules().on_import(distribution, context.catalogue); });
  Findings findings;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!is_certain[i]) continue;
    const std::string& file = sources[i]->name();
    const std::string replace = "replace the file with `--add-file`, so that it looks up the new name";
    const bool fails = is_certain[i] == true && on_import.get().loads(distribution.path_of(file));
    Finding finding =
        fails ? regression(Rule::reference, file,
                           fmt::format("the import would fail under the new name: `{}` looks up the metadata of `{}`",
                                       file, name),
                           {replace, kForceHint})
              : warning(Rule::reference,
                        fmt::format("`{}` may look up the metadata of `{}`, which will not be found", file, name),
                        {"check that the code handles PackageNotFoundError", replace});
    findings.push_back(finding.about({file}));
  }
  return findings;
}

}  // namespace

std::string parse_distribution_name(const std::string& text) {
  if (wheel::is_valid_name(text)) return text;
  throw usage_error("invalid package name `{}`", text)
      .with_hint("use letters and digits, with `-`, `_` or `.` only between them");
}

std::string parse_distribution_version(const std::string& text) {
  if (const std::optional<wheel::Version> version = wheel::Version::parse(text)) return version->spelled();
  throw usage_error("invalid version `{}`", text)
      .with_hint("use a PEP 440 version, such as `1.2.0`, `1.2.0rc1` or `1.3.0.dev20270102+cu130`");
}

std::string parse_local_label(const std::string& text) {
  const std::optional<wheel::Version> version = wheel::Version::parse(text.starts_with('+') ? "0" + text : "0+" + text);
  if (!version || version->local.empty())
    throw usage_error("invalid local version label `{}`", text)
        .with_hint("use letters, digits and dots, as in `cu130.sm90`");
  return version->spelled().substr(2);
}

std::string file_name_with_identity(const std::string& name, const EditSteps& steps) {
  return file_name_after(identity_of(steps), name);
}

Plan plan_name(const tree::Tree& input, const EditSteps& steps) {
  return with_identity(Plan(input), {.name = identity_of(steps).name}, is_forced(steps, &Identity::name));
}

Plan finish_identity(const Plan& renamed, const Plan& edited, const EditSteps& steps, const Context& context) {
  Plan plan = identity_of(steps).name.empty() ? edited : renamed.followed_by(edited);
  if (!plan.input().is_wheel()) return plan;
  if (const std::string old = plan.input().package().name(); old != plan.result().package().name()) {
    const Findings lookups = find_lookups_of(old, plan.result(), context);
    plan = plan.revised({.findings = enforce(lookups, is_forced(steps, &Identity::name))});
  }
  const Identity identity = identity_of(steps);
  return with_identity(plan, {"", identity.version, identity.label},
                       is_forced(steps, &Identity::version) || is_forced(steps, &Identity::label));
}

}  // namespace wheelfix::plan
