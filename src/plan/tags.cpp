#include "wheelfix/plan/tags.hpp"

#include "plan/regressions.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/platform_tag.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::plan {
namespace {

bool is_valid_tag(Strings TagEdits::* kind, const std::string& tag) {
  if (tag.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) return false;
  if (kind == &TagEdits::pythons) return matches_any({"py[23]*", "cp[23][0-9]*", "pp[23]*", "graalpy[0-9]*"}, tag);
  if (kind == &TagEdits::abis)
    return matches_any({"none", "abi3", "abi3t", "cp[23][0-9]*", "pypy[23]*", "graalpy[0-9_]*"}, tag);
  return policy::policy_for(tag) ||
         matches_any({"any", "linux_?*", "macosx_[0-9]*_[0-9]*_?*", "win32", "win_?*", "ios_[0-9]*_?*", "*_wasm32"},
                     tag);
}

Strings edited_tags(const Strings& old, const Strings& edit) {
  if (edit.empty() || edit.front() == kAutoTag) return old;
  const char sign = edit.front().front();
  const bool is_relative = sign == '+' || sign == '-';
  std::set<std::string> named(edit.begin() + 1, edit.end());
  named.insert(edit.front().substr(is_relative ? 1 : 0));
  std::set<std::string> tags = is_relative ? std::set(old.begin(), old.end()) : named;
  if (sign == '+') tags.merge(named);
  if (sign == '-') std::erase_if(tags, [&](const std::string& tag) { return named.contains(tag); });
  if (tags.empty()) throw refusal_error("removing {} would leave no tag", format_list(old));
  return {tags.begin(), tags.end()};
}

wheel::FileName with_tags(wheel::FileName name, const TagEdits& edits) {
  name.pythons = edited_tags(name.pythons, edits.pythons);
  name.abis = edited_tags(name.abis, edits.abis);
  name.platforms = edited_tags(name.platforms, edits.platforms);
  return name;
}

wheel::FileName with_tags(wheel::FileName name, const EditSteps& steps) {
  for (const Edits& step : steps) name = with_tags(name, step.package.tags);
  return name;
}

/// Sets the tags in both the file name and WHEEL. If the two disagree, the file name counts, as it does for installers.
Revision set_tags(const tree::Tree& wheel, const TagEdits& edits) {
  if (edits == TagEdits{}) return {};
  const wheel::Package& package = wheel.package();
  const wheel::FileName name = with_tags(package.claimed_name(), edits);
  limits::kTags.enforce(name.pythons.size() * name.abis.size() * name.platforms.size());
  Revision revision;
  if (wheel::FileName::parse(base_name(package.path))) revision.file_name = name.spelled();
  wheel::Headers headers = package.wheel;
  if (name.tags() != package.proper_name().tags()) headers.set("Tag", name.tags());
  if (name.build != headers.get("Build")) headers.set("Build", split(name.build, " "));
  revision.put_text(wheel, package.member("WHEEL"), headers.text());
  return revision;
}

/// Returns true if every system that accepts `tag` also accepts `other`.
bool is_implied_by(const std::string& tag, const std::string& other) {
  const std::optional<policy::Tag> one = policy::Tag::parse(tag);
  const std::optional<policy::Tag> two = policy::Tag::parse(other);
  return tag == other || (one && two && one->libc && one->libc == two->libc && one->arch == two->arch &&
                          std::pair(one->major, one->minor) >= std::pair(two->major, two->minor));
}

/// Names the libraries that the wheel depends on, and that neither it, its requirements nor its tag provide.
Findings list_external_libraries(const resolve::Graph& graph) {
  std::set<std::string> names;
  graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    const bool is_external = edge.is_missing() || edge.kind() == resolve::DependencyKind::driver ||
                             edge.kind() == resolve::DependencyKind::user_provided;
    if (edge.need() == resolve::Need::needed && edge.dependency->by->is_own() && is_external) names.insert(edge.name());
  });
  if (names.empty()) return {};
  const Strings list(names.begin(), names.end());
  return {warning(Rule::host, "users must provide these libraries: " + format_list(list, list.size()),
                  {"name them in your installation instructions",
                   "to copy libraries into the wheel, use `wheelfix bundle` instead"})
              .with_note("the wheel does not contain them, and its platform tag does not guarantee them")
              .about(list)};
}

Revision set_best_platform(const tree::Tree& wheel, const Context& context) {
  if (!wheel.has_elf() || !wheel.package().foreign_kind().empty())
    return {.findings = {note(Rule::tag, "`--platform-tag auto` kept the tags: the wheel has no Linux binaries")}};
  const WheelState state(wheel, context);
  const resolve::Verdict verdict = resolve::evaluate_tag(state.graph(), wheel.package().platforms(), true);
  if (!verdict.best) {
    Error error =
        refusal_error("`--platform-tag auto` found no manylinux or musllinux tag that the wheel complies with");
    if (verdict.violations.empty()) throw error.with_hint("pass the tag itself");
    throw error.with_note(verdict.violations.front().text())
        .with_hint({"rebuild on an older system, such as a manylinux image", "pass the tag itself, with `--force`"});
  }
  Revision revision =
      set_tags(wheel, {.platforms = split_nonempty(verdict.best->tag + "." + verdict.best->alias, ".")});
  revision.findings = list_external_libraries(state.graph());
  return revision;
}

Finding false_tag(Rule rule, const std::string& file, const std::string& reason) {
  return regression(rule, file, fmt::format("the new tags are wrong for `{}`: {}", file, reason),
                    {"choose tags that match the file, or rebuild it", kForceHint});
}

/// Returns the operating system and processor of a tag that is not for Linux, without a version.
std::string foreign_system_of(const std::string& tag) {
  if (policy::Tag::parse(tag)) return "";
  const Strings parts = split(tag, "_");
  return parts.front() == "macosx" && parts.size() > 3 ? join({parts.begin() + 3, parts.end()}, "_") : tag;
}

/// Checks what the rules of `check` do not, by file names alone: tags and binaries for macOS and Windows.
Findings find_false_foreign_tags(const tree::Tree& wheel, const wheel::Package& before) {
  Findings regressions;
  const auto native = std::ranges::find_if(wheel.files(), [](const tree::FilePtr& file) {
    return is_library_name(file->name()) || matches_any({"*.pyd", "*.dll", "*.dylib", "*.exe"}, lower(file->name()));
  });
  Strings systems;
  for (const std::string& tag : before.platforms()) systems.push_back(foreign_system_of(tag));
  if (contains(systems, "universal2")) extend(systems, {"x86_64", "arm64"});
  for (const std::string& tag : wheel.package().claimed_name().platforms) {
    if (native == wheel.files().end() || contains(systems, foreign_system_of(tag)) || contains(systems, "any"))
      continue;
    regressions.push_back(
        false_tag(Rule::tag, (*native)->name(), fmt::format("the file was not built for `{}`", tag)).about({tag}));
  }
  if (before.foreign_kind().empty()) return regressions;

  // The suffix is `.cp312-win_amd64.pyd` on Windows, and `.cpython-312-darwin.so` on macOS.
  std::map<std::string, std::map<std::string, std::string>> builds;  // file names, by module and ABI tag
  for (const tree::FilePtr& file : wheel.files()) {
    const std::string name = replace_all(file->name(), ".cpython-3", ".cp3");
    if (!matches_any({"*.cp3*-win*.pyd", "*.cp3*-darwin.so"}, name)) continue;
    const std::size_t dot = name.rfind(".cp3");
    builds[name.substr(0, dot)][name.substr(dot + 1, name.find('-', dot) - dot - 1)] = file->name();
  }
  const std::vector<wheel::Python> old = wheel::pythons_of(before);
  for (const wheel::Python& python : wheel::pythons_of(wheel.package())) {
    for (const auto& [module, files] : builds) {
      if (files.contains(python.abi()) || contains(old, python)) continue;
      regressions.push_back(
          false_tag(Rule::module, files.begin()->second, fmt::format("`{}` cannot import the module", python.abi()))
              .about({module}));
    }
  }
  return regressions;
}

/// Runs the rules of `check` on tags. A warning counts too, since the new tags would promise what is in doubt.
Findings find_false_linux_tags(const tree::Tree& wheel, const TagEdits& edited, const Context& context) {
  Findings regressions;
  const bool sets_python = !edited.pythons.empty() || !edited.abis.empty();
  const wheel::FileName name = wheel.package().claimed_name();
  for (const Finding& finding : WheelState(wheel, context).check_distribution()) {
    const auto is_subject = [&](const std::string& tag) { return contains(finding.subjects, tag); };
    const bool is_about_python =
        finding.rule == Rule::abi3 || (finding.rule == Rule::module && (std::ranges::any_of(name.abis, is_subject) ||
                                                                        std::ranges::any_of(name.pythons, is_subject)));
    const bool is_about_platform = finding.rule == Rule::tag && !finding.file.empty();
    const bool is_about_edit = (sets_python && is_about_python) || (!edited.platforms.empty() && is_about_platform);
    if (finding.severity == Severity::note || !is_about_edit) continue;
    Finding& added = regressions.emplace_back(false_tag(finding.rule, finding.file, finding.message));
    added.about(finding.subjects).notes = finding.notes;
  }
  return regressions;
}

/// Finds extension modules that are now offered to another version of Python, if their names do not say which
/// version they were built for.
Findings find_unverified_modules(const tree::Tree& wheel, const wheel::Package& before) {
  const auto is_specific = [](const std::string& tag) { return tag.starts_with("cp"); };
  const Strings old = before.claimed_name().abis;
  const auto is_new = [&](const std::string& tag) { return is_specific(tag) && !contains(old, tag); };
  if (std::ranges::none_of(old, is_specific) || std::ranges::none_of(wheel.package().claimed_name().abis, is_new))
    return {};
  Strings names;
  for (const tree::FilePtr& file : wheel.elf_files()) {
    const std::optional<python::ExtensionName> name = python::ExtensionName::parse(file->name());
    if (name && name->abi.empty() && !file->elf_info()->modules.empty()) names.push_back(file->name());
  }
  if (names.empty()) return {};
  return {
      false_tag(Rule::module, names.front(), fmt::format("the module was built for {}", format_list(old)))
          .with_note("a module works on other versions of Python only if it uses the stable ABI, whose tag is `abi3`")
          .about(names)};
}

}  // namespace

void parse_tags(Strings TagEdits::* kind, const std::string& text, TagEdits& edits) {
  Strings& tags = edits.*kind = split_nonempty(lower(text), ".,");
  if (kind == &TagEdits::platforms && tags == Strings{kAutoTag}) return;
  if (tags.empty()) tags.push_back(text);
  for (const std::string& tag : tags) {
    const bool has_sign = &tag == &tags.front() && (tag.starts_with('+') || tag.starts_with('-'));
    if (is_valid_tag(kind, tag.substr(has_sign ? 1 : 0))) continue;
    const char* examples = "`manylinux_2_28_x86_64`, `any` or `auto`";
    if (kind == &TagEdits::pythons) examples = "`py3`, `cp312` or `cp311.cp312`";
    if (kind == &TagEdits::abis) examples = "`none`, `abi3` or `cp312`";
    throw usage_error("invalid tag `{}`", text).with_hint(fmt::format("pass a value such as {}", examples));
  }
}

std::string file_name_with_tags(const std::string& name, const EditSteps& steps) {
  const std::optional<wheel::FileName> parsed = wheel::FileName::parse(name);
  const bool sets_tags = std::ranges::any_of(steps, [](const Edits& step) { return step.package.tags != TagEdits{}; });
  return parsed && sets_tags ? with_tags(*parsed, steps).spelled() : name;
}

bool widens_tags(const wheel::Package& package, const EditSteps& steps) {
  const wheel::FileName before = package.claimed_name();
  const wheel::FileName after = with_tags(before, steps);
  const auto is_new_platform = [&](const std::string& tag) {
    return std::ranges::none_of(before.platforms, [&](const std::string& old) { return is_implied_by(tag, old); });
  };
  wheel::Package retagged = package;
  retagged.path = after.spelled();
  return std::ranges::any_of(steps,
                             [](const Edits& step) { return contains(step.package.tags.platforms, kAutoTag); }) ||
         std::ranges::any_of(after.platforms, is_new_platform) ||
         std::ranges::any_of(wheel::pythons_of(retagged),
                             [&](const wheel::Python& python) { return !wheel::is_installable_for(package, python); });
}

Revision set_python_tags(const tree::Tree& wheel, const Edits& step) {
  return set_tags(wheel, {.pythons = step.package.tags.pythons, .abis = step.package.tags.abis});
}

Plan with_checked_tags(const Plan& plan, const EditSteps& steps, const Context& context) {
  Plan next = plan;
  TagEdits edited;
  bool force = true;
  for (const Edits& step : steps) {
    const TagEdits& tags = step.package.tags;
    if (tags == TagEdits{}) continue;
    const bool is_auto = contains(tags.platforms, kAutoTag);
    next = next.revised(is_auto ? set_best_platform(next.result(), context)
                                : set_tags(next.result(), {.platforms = tags.platforms}));
    for (const auto kind : {&TagEdits::pythons, &TagEdits::abis, &TagEdits::platforms})
      extend(edited.*kind, tags.*kind);
    force = force && step.force;
  }
  if (edited == TagEdits{}) return next;
  const tree::Tree& wheel = next.result();
  const wheel::Package& before = plan.input().package();
  Findings regressions = find_false_foreign_tags(wheel, before);
  if (wheel::pythons_of(wheel.package()).empty() && !wheel::pythons_of(before).empty()) {
    const wheel::FileName name = wheel.package().claimed_name();
    const std::string tags = join(name.pythons, ".") + "-" + join(name.abis, ".");
    regressions.push_back(regression(Rule::tag, "", fmt::format("no Python 3 would install a wheel tagged `{}`", tags),
                                     {"set `--python-tag` and `--abi-tag` to a pair that Requires-Python allows, such "
                                      "as `cp312` and `cp312`, `cp310` and `abi3`, or `py3` and `none`",
                                      kForceHint})
                              .about({tags}));
  }
  if (wheel.package().foreign_kind().empty() && wheel.has_elf()) {
    extend(regressions, find_false_linux_tags(wheel, edited, context));
    extend(regressions, find_unverified_modules(wheel, before));
  }
  return next.revised({.findings = enforce(regressions, force)});
}

}  // namespace wheelfix::plan
