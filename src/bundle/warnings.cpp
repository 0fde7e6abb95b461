#include "bundle/warnings.hpp"

#include <set>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/resolve/constants.hpp"

namespace wheelfix::bundle {
namespace {

Error refusal_for(Finding finding, std::string_view flag) {
  finding.severity = Severity::error;
  finding.hints.add(fmt::format("pass `{}` to bundle the wheel anyway", flag));
  Error error = refusal_error("{}", finding.message);
  for (const std::string& reason : finding.notes) error = error.with_note(reason);
  return error.with_hint(finding.hints).with_findings({finding});
}

}  // namespace

Finding refuse_unless_forced(const Finding& finding, const Options& options) {
  if (!options.force) throw refusal_for(finding, "--force");
  return finding;
}

Finding refuse_unless_missing_ok(const Finding& finding, const Options& options) {
  if (!options.missing_ok) throw refusal_for(finding, "--missing-ok");
  return finding;
}

namespace {

using resolve::DependencyKind;
using resolve::Reason;
using References = std::vector<const Reference*>;

std::string hint_for_unmatched(const std::string& glob, const std::set<std::string>& names) {
  const Strings near = near_misses(replace_all(glob, "*", ""), {names.begin(), names.end()});
  return near.empty() ? "run `wheelfix tree WHEEL` to list the wheel's dependencies"
                      : fmt::format("did you mean {}?", format_list(near));
}

void warn_unmatched_globs(const References& references, const Options& options, Findings& findings) {
  std::set<std::string> names;
  std::set<std::string> used_globs;
  for (const Reference* reference : references) {
    names.insert(reference->name);
    if (reference->reason.kind == Reason::Kind::excluded) used_globs.insert(reference->reason.detail);
  }
  for (const std::string& glob : options.exclude) {
    if (used_globs.contains(glob) || std::ranges::any_of(names, [&](const auto& name) { return matches(glob, name); }))
      continue;
    findings.push_back(warning(Rule::unmatched, fmt::format("`--exclude {}` matches no dependency", glob),
                               hint_for_unmatched(glob, names)));
  }
  for (const std::string& glob : options.keep_name) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return matches(glob, base_name(name)); })) continue;
    const Finding finding = warning(Rule::unmatched, fmt::format("`--keep-name {}` matches no dependency", glob),
                                    hint_for_unmatched(glob, names));
    findings.push_back(refuse_unless_missing_ok(finding, options));
  }
}

void warn_unused_from(const Closure& closure, const References& references, Findings& findings) {
  for (const Reference* reference : references) {
    const bool is_from_option =
        reference->reason.kind == Reason::Kind::from_option || reference->reason.kind == Reason::Kind::next_to_loader;
    if (!reference->target || reference->kind != DependencyKind::vendor || reference->need != resolve::Need::needed ||
        is_from_option)
      continue;
    findings.push_back(
        warning(Rule::unmatched,
                fmt::format("`{}` not found under `--from`, so `{}` was bundled instead", reference->name,
                            closure[reference->target.value_or(0)].library->name),
                "pass `--from` the directory that directly contains the libraries, such as a toolkit's `lib64`"));
    return;
  }
}

void warn_unused_links(const Closure& closure, const Strings& targets, Findings& findings) {
  for (const std::string& target : targets) {
    // The distribution is known only if the target is a wheel's file name.
    const std::string name =
        wheel::normalise(wheel::FileName::parse(base_name(target)).value_or(wheel::FileName{}).name);
    const auto is_provided = [&](const Component& component) {
      return component.is_linked() && (name.empty() || component.library->distribution == name);
    };
    if (std::ranges::any_of(closure.components, is_provided)) continue;
    findings.push_back(warning(Rule::unmatched,
                               fmt::format("`--link {}` provides no library that the wheel depends on", target),
                               "if the wheel opens one of its libraries with dlopen, name that with `--include`"));
  }
}

std::string link_target_of(const gpu::Provider& provider) {
  return provider.group.empty() ? provider.name : provider.group;
}

void warn_user_provided(const Closure& closure, const gpu::Catalogue& catalogue, Findings& findings) {
  std::set<std::string> reported;
  for (const Component& component : closure.components) {
    if (component.is_linked() || component.only_as_plugin) continue;
    const bool keeps_libpython = component.for_program || component.starts_python;
    for (const Reference& reference : component.references) {
      const bool stays = reference.kind == DependencyKind::user_provided ||
                         (reference.kind == DependencyKind::interpreter && keeps_libpython);
      if (!stays || !reported.insert(reference.name).second) continue;
      Hints hints{fmt::format("if this is intended, pass `--exclude {}`", reference.name),
                  fmt::format("to bundle the library, pass `--include {}`", reference.name)};
      if (const auto providers = catalogue.providers(reference.name); !providers.empty())
        hints.add(fmt::format("to depend on the library's wheel, pass `--link {}`", link_target_of(*providers[0])));
      findings.push_back(warning(Rule::host,
                                 fmt::format("users must install `{}`: `{}` depends on it, and it was not bundled",
                                             reference.name, component.name),
                                 hints));
    }
  }
}

std::string unversioned(const std::string& name) { return LibraryName(gpu::unhashed(base_name(name))).stem; }

void note_possible_dlopens(const Closure& closure, const References& references,
                           const std::vector<ExternalWheels::DlopenCandidate>& dlopen_candidates,
                           const resolve::ExternalLibraries& external, Findings& findings) {
  std::set<std::string> known;
  for (const Reference* reference : references) known.insert(unversioned(reference->name));
  for (const Component& component : closure.components)
    known.insert({unversioned(component.name), unversioned(component.library->linkage().soname.value_or(""))});
  for (const ExternalWheels::DlopenCandidate& candidate : dlopen_candidates) known.insert(unversioned(candidate.name));
  if (external.policy) {
    for (const std::string& library : external.policy->libraries) known.insert(unversioned(library));
  }
  for (const Component& component : closure.components) {
    if (component.vendor) continue;
    Strings names = component.library->file->body().mentioned;
    std::erase_if(names, [&](const std::string& name) {
      return known.contains(unversioned(name)) || external.before_wheel(name) || external.after_wheel(name);
    });
    names.erase(std::ranges::unique(names).begin(), names.end());
    if (names.empty()) continue;
    for (const std::string& name : names) known.insert(unversioned(name));
    findings.push_back(
        note(Rule::dlopen, fmt::format("`{}` may open {} with dlopen", component.library->name, format_list(names)),
             "if the wheel needs such a library, pass `--include LIB` to bundle it or to depend on its wheel"));
  }
}

}  // namespace

Findings find_warnings(const Closure& closure, const resolve::ExternalLibraries& external, const Options& options,
                       const std::vector<ExternalWheels::DlopenCandidate>& dlopen_candidates) {
  const References references = closure.all_references();
  Findings findings;
  warn_unmatched_globs(references, options, findings);
  if (!options.from.empty()) warn_unused_from(closure, references, findings);
  if (dlopen_candidates.empty()) warn_unused_links(closure, options.link, findings);
  warn_user_provided(closure, external.catalogue, findings);
  note_possible_dlopens(closure, references, dlopen_candidates, external, findings);
  Strings names;
  for (const ExternalWheels::DlopenCandidate& candidate : dlopen_candidates) names.push_back(candidate.name);
  if (!names.empty()) {
    findings.push_back(
        note(Rule::dlopen, "files that call dlopen now have an RPATH to " + format_list(names, names.size()))
            .with_note("the wheel's requirements provide these libraries, but no DT_NEEDED entry names them")
            .only_if_verbose());
  }
  return findings;
}

namespace {

bool applies(const gpu::Caution& caution, const Component& component, const Strings& required) {
  if (!matches_any(caution.names, component.name)) return false;
  const Content& content = component.library->file->content();
  const auto is_required = [&](const std::string& name) { return contains(required, name); };
  const auto is_in_file = [&](const std::string& text) { return mentions(content, text); };
  return (caution.requirements.empty() || std::ranges::any_of(caution.requirements, is_required)) &&
         (caution.section.empty() || contains(elf::read_image(*content.open()).section_names, caution.section)) &&
         (caution.holds.empty() || std::ranges::any_of(caution.holds, is_in_file));
}

/// Returns true if a path that is compiled into a library seems to be a directory of plugins: it is a subdirectory of a
/// library directory, is named like a directory of plugins, or contains shared libraries on the build host.
bool is_plugin_directory(const std::string& path) {
  static const Strings kLibraryDirectories{"lib", "lib32", "lib64", "*-linux-*"};
  static const Strings kNotForPlugins{
      "/proc/*",        "/sys/*",         "/dev/*",       "/etc/*",      "/var/*",   "/run/*",
      "*/lib/modules*", "*/bin",          "*/sbin",       "*%*",         "*/debug*", "*/locale*",
      "*/terminfo",     "*/lib/ssl*",     "*/os-release", "*/firmware*", "*/gcc*",   "*/lib*/python[23]*",
      "*/lib/udev*",    "*/lib/systemd*", "*/zoneinfo*",  "*/include*",  "*/stubs"};
  const Strings parts = split_nonempty(path, "/");
  if (parts.size() < 2 || matches_any(kLibraryDirectories, parts.back()) || matches_any(kNotForPlugins, path) ||
      is_file(path))
    return false;
  if (std::ranges::any_of(list_directory(path), is_library_name)) return true;
  if (matches("*.[a-z]*", parts.back())) return false;  // a file, such as a source file that an assertion names
  return matches_any({"*plugin", "*plugins", "*-modules"}, parts.back()) ||
         std::ranges::any_of(parts, [](const std::string& part) { return matches_any(kLibraryDirectories, part); });
}

/// Warns of a library that opens plugins from a directory of the build host, as ALSA, SASL and Kerberos do. The
/// catalogue lists the plugins of vendor libraries, which are bundled.
void warn_plugin_directories(const Component& component, Findings& findings) {
  static const Strings kOpeners{"dlopen", "dlmopen", "lt_dlopen*", "g_module_open*", "*_open_plugin*"};
  const auto opens_libraries = [](const elf::Import& import) { return matches_any(kOpeners, import.name); };
  if (component.vendor || std::ranges::none_of(component.library->elf_info().imports, opens_libraries)) return;
  Strings directories;
  for (std::string path : resolve::absolute_paths_in(*component.library)) {
    if (has(base_name(path), "%") || is_library_name(path) || path.ends_with('/')) path.resize(path.rfind('/'));
    if (is_plugin_directory(path)) add_once(directories, path);
  }
  if (directories.empty()) return;
  findings.push_back(
      warning(Rule::caution,
              fmt::format("`{}` appears to load plugins from {}, and those are not bundled", component.name,
                          format_list(directories, 3)),
              fmt::format("if the wheel needs the plugins, pass `--exclude {}` to use the copy on the user's system",
                          shell_word(component.name)))
          .with_note("the path is compiled into the library, and differs between Linux distributions")
          .about({component.name}));
}

void warn_duplicate_vendor_libraries(const tree::Tree& wheel, const Closure& closure,
                                     const resolve::ExternalLibraries& external, Findings& findings) {
  const auto bundled = std::ranges::find_if(closure.components, [&](const Component& component) {
    return component.kind == DependencyKind::vendor && !external.catalogue.providers(component.name).empty();
  });
  if (bundled == closure.components.end()) return;
  const std::string target = link_target_of(*external.catalogue.providers(bundled->name).front());
  for (const wheel::Requirement& requirement : wheel.package().requirements(external.platform.arch)) {
    if (resolve::providers_required_by(requirement, external.catalogue).empty()) continue;
    findings.push_back(
        warning(
            Rule::duplicate,
            fmt::format("the wheel bundles GPU libraries that its requirement `{}` may also load", requirement.name),
            fmt::format("pass `--link {}` to use the installed copies instead of bundling them", target))
            .with_note("the whole process will use whichever copy of a library loads first"));
    return;
  }
}

}  // namespace

Findings find_known_issues(const tree::Tree& wheel, const Closure& closure, const resolve::ExternalLibraries& external,
                           const Options& options) {
  Strings required;
  for (const wheel::Requirement& requirement : wheel.package().requirements(external.platform.arch))
    required.push_back(requirement.name);
  for (const resolve::LibraryPtr& library : linked_libraries(closure)) required.push_back(library->distribution);
  Findings findings;
  for (const Component& component : closure.components) {
    if (!component.is_bundled()) continue;
    warn_plugin_directories(component, findings);
    for (const gpu::Caution& caution : external.catalogue.cautions()) {
      if (!applies(caution, component, required)) continue;
      // Each line of the catalogue's hint is a separate action.
      Hints hints;
      for (const std::string& action : split_nonempty(caution.hint, "\n")) hints.add(action);
      const Finding finding = warning(
          Rule::caution, fmt::format("known issue with bundling `{}`: {}", component.name, caution.warning), hints);
      findings.push_back(caution.refuse ? refuse_unless_forced(finding, options) : finding);
    }
  }
  warn_duplicate_vendor_libraries(wheel, closure, external, findings);
  return findings;
}

}  // namespace wheelfix::bundle
