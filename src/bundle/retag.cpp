#include "wheelfix/bundle/retag.hpp"

#include <set>

#include "wheelfix/resolve/platform_tag.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::bundle {
namespace {

Error policy_error(const std::string& tag, const std::vector<resolve::PolicyViolation>& violations, Failure failure) {
  constexpr std::size_t kMostShown = 8;
  Error error = Error(failure, fmt::format("the wheel is incompatible with the tag `{}`", tag))
                    .with_hint(violations.front().hint());
  for (std::size_t i = 0; i < std::min(violations.size(), kMostShown); ++i) {
    const resolve::PolicyViolation& violation = violations[i];
    error = error.with_note(violation.text() + (violation.chain == violation.file ? "" : " (" + violation.chain + ")"));
  }
  return error;
}

/// True if the wheel uses nothing from any C library, as when it has only static executables.
bool is_libc_independent(const tree::Tree& wheel, const resolve::Graph& graph, policy::Libc other) {
  bool uses_system = false;
  graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    uses_system = uses_system || edge.kind() == resolve::DependencyKind::platform;
  });
  return !uses_system && std::ranges::all_of(wheel.elf_files(), [&](const tree::FilePtr& file) {
    return !resolve::is_for_platform(*file, graph.platform()) ||
           resolve::is_for_platform(*file, {other, graph.platform().arch});
  });
}

bool complies_with(const policy::Policy& tag_policy, const tree::Tree& wheel, const resolve::Graph& graph,
                   bool check_isa) {
  const policy::Libc libc = tag_policy.parsed.libc.value_or(graph.platform().libc);
  return tag_policy.parsed.arch == graph.platform().arch &&
         resolve::find_policy_violations(graph, tag_policy, check_isa).empty() &&
         (libc == graph.platform().libc || is_libc_independent(wheel, graph, libc));
}

/// Returns the tags that the wheel complies with, regardless of its current tags.
std::set<std::string> compliant_tags(const resolve::Graph& graph, const resolve::Verdict& verdict,
                                     const std::optional<policy::Policy>& target, const Options& options) {
  std::set<std::string> tags;
  if (options.plat.starts_with("linux_")) tags.insert(options.plat);
  if (target) tags.insert({target->tag, target->alias});
  if (verdict.best && (!options.only_plat || tags.empty())) tags.insert({verdict.best->tag, verdict.best->alias});
  tags.erase("");
  if (!tags.empty()) return tags;
  if (!verdict.violations.empty())
    throw policy_error(verdict.next, verdict.violations, options.incompatible_tag_failure);
  if (graph.platform().arch == "armv6l") return {"linux_armv6l"};  // PyPI accepts this tag, and armv6l has no other
  throw refusal_error("no platform policy is known for {}", graph.platform().arch)
      .with_hint("pass `--no-update-tags` to keep the wheel's current tags");
}

/// Warns if `best` supports older systems than the input's tags. Those may have been chosen for a reason that the
/// symbols do not show.
void warn_if_more_compatible(const Strings& input_tags, const policy::Policy& best, Findings& findings) {
  std::string oldest_tag;
  std::pair oldest{~0U, ~0U};
  for (const std::string& text : input_tags) {
    const std::optional<policy::Tag> tag = policy::Tag::parse(text);
    if (!tag || tag->libc != best.parsed.libc || std::pair(tag->major, tag->minor) >= oldest) continue;
    oldest = {tag->major, tag->minor};
    oldest_tag = text;
  }
  if (oldest_tag.empty() || std::pair(best.parsed.major, best.parsed.minor) >= oldest) return;
  findings.push_back(warning(
      Rule::tag,
      fmt::format("added the tag `{}`, which allows older systems than the original `{}`", best.tag, oldest_tag),
      fmt::format("to keep only the original tag, pass `--plat {} --only-plat`", oldest_tag)));
}

/// Returns the wheel's name according to its metadata, but with the Python and ABI tags of its file name, which are the
/// ones that installers use. A name that has dashes but no valid tags is ignored.
wheel::FileName name_to_keep(const wheel::Package& package) {
  wheel::FileName name = package.proper_name();
  const wheel::FileName given = package.claimed_name();
  if (!std::ranges::all_of(given.pythons, [](const std::string& tag) { return matches("[a-z][a-z]*[0-9]", tag); }))
    return name;
  name.pythons = given.pythons;
  name.abis = given.abis;
  std::ranges::sort(name.pythons);
  std::ranges::sort(name.abis);
  return name;
}

/// Reports the parts of the input's file name that will change, because the output is named after its metadata.
Findings check_file_name(const wheel::Package& package) {
  std::optional<wheel::FileName> given = wheel::FileName::parse(base_name(package.path));
  if (!given) return {};
  const wheel::FileName proper = name_to_keep(package);
  Findings findings;
  const auto warn = [&](const std::string& message, const Hints& hints) {
    findings.push_back(
        warning(Rule::metadata, message, hints).with_note("the output is named after the wheel's metadata"));
  };
  if (wheel::normalise(given->name) != wheel::normalise(proper.name)) {
    warn(fmt::format("the file name has the package name `{}`, but the metadata has `{}`", given->name, proper.name),
         fmt::format("to use the name in the file name, pass `--set-name {}`", shell_word(given->name)));
  }
  if (!wheel::same_version(given->version, proper.version)) {
    warn(fmt::format("the file name has the version `{}`, but the metadata has `{}`", given->version, proper.version),
         fmt::format("to use the version in the file name, pass `--set-version {}`", shell_word(given->version)));
  }
  std::ranges::sort(given->pythons);
  std::ranges::sort(given->abis);
  const std::string kept_tags = join(proper.pythons, ".") + "-" + join(proper.abis, ".");
  if (given->pythons != proper.pythons || given->abis != proper.abis) {
    warn(fmt::format("the file name has the tags `{}-{}`, but the metadata has `{}`", join(given->pythons, "."),
                     join(given->abis, "."), kept_tags),
         "set the tags with `--python-tag` and `--abi-tag`, instead of renaming the file");
  }
  if (proper.tags() != package.proper_name().tags()) {
    findings.push_back(
        note(Rule::tag, fmt::format("changed the tags in WHEEL to `{}` to match the file name", kept_tags))
            .with_note("installers use the tags in the file name")
            .only_if_verbose());
  }
  if (given->variant != proper.variant)
    warn(fmt::format("the file name has the variant label `{}`, but the metadata has none", given->variant), {});
  return findings;
}

}  // namespace

plan::Revision retag(const tree::Tree& wheel, const resolve::Graph& graph, const std::optional<policy::Policy>& target,
                     const Options& options) {
  const bool check_isa = !options.disable_isa_check;
  if (target) {
    const std::vector<resolve::PolicyViolation> broken = resolve::find_policy_violations(graph, *target, check_isa);
    if (!broken.empty()) throw policy_error(target->tag, broken, options.incompatible_tag_failure);
  }
  const wheel::Package& package = wheel.package();
  plan::Revision revision{.findings = check_file_name(package)};
  wheel::FileName name = name_to_keep(package);
  wheel::Headers headers = package.wheel;
  if (name.build != headers.get("Build")) headers.set("Build", {name.build});

  // A tag may be in WHEEL, or only in the file name if the wheel was renamed.
  const Strings input_tags = package.platforms();
  std::set<std::string> tags(name.platforms.begin(), name.platforms.end());
  if (!options.no_update_tags) {
    Strings wanted{options.plat};
    extend(wanted, input_tags);
    const resolve::Verdict verdict = resolve::evaluate_tag(graph, wanted, check_isa);
    tags = compliant_tags(graph, verdict, target, options);
    if (verdict.best && options.plat == "auto") warn_if_more_compatible(input_tags, *verdict.best, revision.findings);
  }
  for (const std::string& tag : input_tags) {
    if (tags.contains(tag) || tag == "linux_" + graph.platform().arch) continue;
    const std::optional<policy::Policy> tag_policy = policy::policy_for(tag);
    if (tag_policy && complies_with(*tag_policy, wheel, graph, check_isa)) {
      tags.insert(tag);
    } else {
      revision.findings.push_back(
          warning(Rule::tag, fmt::format("removed the tag `{}`, which the wheel does not comply with", tag),
                  fmt::format("to see why, run `wheelfix check --plat {}` on the result", tag)));
    }
  }
  name.platforms.assign(tags.begin(), tags.end());
  if (name.tags() != package.proper_name().tags()) headers.set("Tag", name.tags());
  revision.put_text(wheel, package.member("WHEEL"), headers.text());
  return revision;
}

plan::Revision retag_pure(const tree::Tree& wheel) {
  const wheel::Package& package = wheel.package();
  plan::Revision revision{.findings = check_file_name(package)};
  wheel::FileName name = name_to_keep(package);
  if (contains(package.claimed_name().platforms, "any")) name.platforms = {"any"};
  if (name.tags() == package.proper_name().tags()) return revision;
  wheel::Headers headers = package.wheel;
  headers.set("Tag", name.tags());
  revision.put_text(wheel, package.member("WHEEL"), headers.text());
  return revision;
}

}  // namespace wheelfix::bundle
