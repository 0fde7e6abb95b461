// The safety check looks at what a plan does, and not at which flags asked for it. It compares the input with the
// result, so it covers new kinds of edit without changes. The difference between the two trees also shows which checks
// can be skipped: stripping changes nothing that the loader sees, and costs nothing here.
//
// Consider `--remove-file libg.so --remove-needed libg.so` on this wheel:
//
//     demo/__init__.py    from . import ext
//     demo/ext.so         depends on libg.so, and imports `g` from it
//     demo/libg.so        defines `g`
//
//     symbols      ext.so no longer depends on libg.so, and nothing else defines `g`: a regression
//     interface    ext.so still has its init function
//     references   libg.so is removed, but no remaining file refers to it
//     providers    each remaining dependency of ext.so resolves to the same library as before
//     new errors   `wheelfix check` finds `g` undefined, which has already been reported
//
// A library on the build host is used as evidence only. It shows which symbols a file imports from a library that is
// not in the wheel. But it never counts as a replacement for a removed file, since the systems that run the wheel or
// the image may not have it.
//
// A certain regression is an error. `--force` makes it a warning, but only if the forced edits cause it: the other
// edits are applied again by themselves, and any regression that they cause alone is still an error.
#include "wheelfix/plan/safety_check.hpp"

#include "plan/regressions.hpp"
#include "plan/slimming.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::plan {

// The checks that compare how a tree loads, and what `wheelfix check` reports, before and after a plan.

namespace {

using resolve::Dependency;
using resolve::Edge;
using resolve::LibraryPtr;
using resolve::Load;

bool is_same_library(const LibraryPtr& was, const LibraryPtr& is) {
  if (!was || !is) return was == is;
  if (was->is_own() && !is->is_own()) return false;  // an external copy will not ship with the tree
  if (was->location == is->location) return true;
  // The catalogue lists several locations for a library that has moved between versions of its wheel.
  if (was->origin == resolve::Origin::promised) return was->distribution == is->distribution;
  return was->file->size() == is->file->size() && hash_of(was->file->content()) == hash_of(is->file->content());
}

/// Returns the DT_NEEDED entry that `--replace-needed` turned into this dependency, or else the dependency's own name.
std::string name_replaced_by(const Dependency& now, const TreeChange& change) {
  const tree::FilePtr file = change.input().find(now.by->name);
  if (!file || contains(file->elf_info()->linkage.needed, now.name)) return now.name;
  for (const Edits& step : change.steps) {
    for (const auto& [glob, replacement] : step.replace_needed) {
      for (const std::string& name : file->elf_info()->linkage.needed) {
        if (replacement == now.name && matches(glob, name)) return name;
      }
    }
  }
  return now.name;
}

Finding lost_provider(const resolve::Library& lost, const Load& load, const Edge& edge, const TreeChange& change) {
  const Dependency& now = *edge.dependency;
  if (const std::string target = lost.is_own() ? change.moved_to(lost.name) : ""; !target.empty()) {
    return regression(Rule::supplier, now.by->name,
                      fmt::format("moving `{}` to `{}` would break `{}`", lost.name, target, now.by->name),
                      {"add the new directory to that file's search path with `--only` and `--add-rpath`", kForceHint});
  }
  if (lost.is_own() && !change.result().find(lost.name)) {
    return regression(Rule::supplier, now.by->name,
                      fmt::format("removing `{}` would break `{}`", lost.name, now.by->name),
                      hints_for_removed_dependency(now.name))
        .with_note(fmt::format("`{}` depends on `{}`, which `--remove-file` removes", now.by->name, now.name));
  }
  const std::string message =
      now.resolution.library ? fmt::format("after the edit, `{}` would load `{}` instead of `{}`", now.by->name,
                                           now.resolution.library->name, lost.name)
                             : fmt::format("after the edit, `{}` would no longer find `{}`", now.by->name, lost.name);
  const bool is_unrequired =
      lost.origin == resolve::Origin::promised && change.after.installation.locate(now.name).empty();
  const char* keep = is_unrequired ? "keep the requirement that provides the library"
                                   : "keep the RPATH or RUNPATH entry that points to the library";
  Finding finding = regression(Rule::supplier, now.by->name, message, {keep, kForceHint});
  if (edge.from != 0) finding.with_note(fmt::format("dependency chain: {}", load.chain(edge.from)));
  return finding;
}

/// Returns the errors of `wheelfix check`, and all undefined symbols, even those that it reports only as possible.
Findings errors_of(const State& state, const resolve::Graph& graph, const TreeChange& change) {
  const Context& context = change.context;
  const check::Options options;
  const System& system = change.input().is_on_disk() ? context.system_libraries.system() : check::clean_system();
  const check::CheckContext check_context{state.installation, graph,          system, options,
                                          context.catalogue,  context.workers};
  Findings errors = check::check_loading(check_context);
  if (change.purpose == Purpose::edit) {
    for (const Findings& more : check::check_distributions(check_context)) extend(errors, more);
  }
  // New platform tags have a check of their own.
  if (std::ranges::any_of(change.steps, [](const Edits& step) { return !step.package.tags.platforms.empty(); }))
    std::erase_if(errors, [](const Finding& finding) { return finding.rule == Rule::tag; });
  std::erase_if(errors, [&](const Finding& finding) {
    const bool is_undefined = finding.rule == Rule::symbol && !finding.symbols.empty();
    return !is_undefined && (finding.severity != Severity::error || change.purpose == Purpose::bundle);
  });
  return errors;
}

/// Returns the files that are part of at least one load with no missing library.
std::set<std::string> files_that_load(const resolve::Graph& graph) {
  std::set<const resolve::Library*> libraries;
  for (const Load& load : graph.loads()) {
    if (load.has_missing_library()) continue;
    for (const resolve::Node& node : load.nodes) libraries.insert(node.library);
  }
  std::set<std::string> names;
  for (const resolve::Library* library : libraries) names.insert(library->name);
  return names;
}

}  // namespace

Findings find_lost_providers(const TreeChange& change) {
  std::map<std::pair<std::string, std::string>, std::vector<LibraryPtr>> outcomes;
  change.before.loaded.get()->for_each_dependency([&](const Load&, const Edge& edge) {
    outcomes[{edge.dependency->by->location, edge.name()}].push_back(edge.dependency->resolution.library);
  });
  Findings regressions;
  change.after.loaded.get()->for_each_dependency([&](const Load& load, const Edge& edge) {
    const Dependency& now = *edge.dependency;
    if (!now.by->is_own() || (now.need != resolve::Need::needed && now.need != resolve::Need::companion)) return;
    // A name from `--replace-needed` may resolve to a different library, but it must resolve.
    const std::vector<LibraryPtr>& earlier =
        outcomes[{now.by->location, edge.is_missing() ? name_replaced_by(now, change) : now.name}];
    const auto same = [&](const LibraryPtr& library) { return is_same_library(library, now.resolution.library); };
    if (earlier.empty() || !earlier.front() || std::ranges::any_of(earlier, same)) return;
    regressions.push_back(lost_provider(*earlier.front(), load, edge, change).about({now.name}));
  });
  return regressions;
}

Findings find_new_errors(const TreeChange& change) {
  const auto graph_of = [&](const State& state) -> const resolve::Graph& {
    return *(change.purpose == Purpose::edit ? state.loaded : state.best_guess).get();
  };
  const Findings errors = errors_of(change.after, graph_of(change.after), change);
  if (errors.empty()) return {};
  std::set<std::tuple<Rule, std::string, std::string>> known;
  for (const Finding& finding : errors_of(change.before, graph_of(change.before), change)) {
    for (const std::string& subject : finding.subjects) known.emplace(finding.rule, finding.file, subject);
  }
  const std::set<std::string> loading = files_that_load(graph_of(change.before));
  Findings regressions;
  for (Finding finding : errors) {
    const std::string original = change.plan.name_in_input(finding.file);
    Strings new_subjects = finding.subjects;
    std::erase_if(new_subjects,
                  [&](const std::string& subject) { return known.contains({finding.rule, original, subject}); });
    if (new_subjects.empty()) continue;
    // If a library was already missing, the file did not load before either. It may not have been bundled yet.
    const bool is_false_tag = finding.rule == Rule::tag || finding.rule == Rule::module || finding.rule == Rule::abi3;
    const bool is_added = !change.input().find(original);
    finding.severity = finding.file.empty() || loading.contains(original) || (is_added && is_false_tag)
                           ? Severity::error
                           : Severity::warning;
    const std::string& name = finding.file.empty() ? change.input().path() : finding.file;
    if (finding.severity != Severity::error) {
      finding.message = fmt::format("the edit may break `{}`: {}", name, finding.message);
    } else if (finding.rule == Rule::symbol) {
      finding.message =
          fmt::format("the edit would leave undefined symbols in `{}`: {}", name, format_list(new_subjects, 3));
    } else {
      finding.message = fmt::format("the edit would break `{}`: {}", name, finding.message);
    }
    if (finding.severity == Severity::error && !is_added) {
      const bool is_edited =
          original == finding.file && change.input().find(original) != change.result().find(original);
      finding.hints = {is_edited ? "leave this file out of the edit: `--only GLOB` selects the files to edit" : "",
                       kForceHint};
    }
    finding.cause.clear();
    regressions.push_back(std::move(finding));
  }
  return regressions;
}

namespace {

/// Returns true if two files differ in nothing that the loader uses.
bool is_same_to_loader(const elf::ElfInfoPtr& one, const elf::ElfInfoPtr& other) {
  if (one == other || !one || !other) return one == other;
  elf::ElfInfo stripped = *one;
  stripped.debug_bytes = other->debug_bytes;
  return stripped == *other;
}

/// The differences between two trees that can affect loading.
struct Difference {
  Difference(const tree::Tree& before, const tree::Tree& after) {
    for (const tree::FilePtr& file : after.files()) {
      const tree::FilePtr old = before.find(file->name());
      if (old && old != file && !is_same_to_loader(old->elf_info(), file->elf_info())) edited.emplace_back(old, file);
      if (!old && file->elf_info()) has_other_libraries = true;
    }
    for (const tree::FilePtr& file : before.files()) {
      if (after.find(file->name())) continue;
      has_removals = true;
      has_other_libraries = has_other_libraries || file->elf_info();
    }
    has_other_requirements = before.is_wheel() && before.package().metadata.all("Requires-Dist") !=
                                                      after.package().metadata.all("Requires-Dist");
  }

  std::vector<std::pair<tree::FilePtr, tree::FilePtr>> edited;
  bool has_removals = false;
  bool has_other_libraries = false;
  bool has_other_requirements = false;
};

Findings find_changed_interfaces(const Difference& difference, const tree::Tree& after) {
  std::set<std::string> inside;
  for (const tree::FilePtr& file : after.elf_files())
    inside.insert({base_name(file->name()), file->elf_info()->linkage.soname.value_or("")});
  Findings regressions;
  for (const auto& [old, file] : difference.edited) {
    if (old->elf_info() && file->elf_info()) extend(regressions, find_changed_interface(*old, *file, inside));
  }
  return regressions;
}

Findings find_broken_checksums(const Difference& difference, const tree::Tree& after) {
  Findings regressions;
  for (const auto& [old, file] : difference.edited) {
    const std::string checksum = find_checksum_file(file->name(), after);
    if (checksum.empty()) continue;
    regressions.push_back(
        regression(Rule::reference, file->name(),
                   fmt::format("editing `{}` would invalidate its checksum in `{}`", file->name(), checksum),
                   "pass `--force` to edit it anyway, and then update the checksum")
            .about({checksum}));
  }
  return regressions;
}

/// Finds what an installer, PyPI or the import would reject in a wheel whose files or metadata fields were edited.
Findings find_packaging_errors(const Plan& plan, const EditSteps& steps, const Context& context) {
  const auto repacks = [](const Edits& step) { return step.package.changes_files() || step.package.changes_fields(); };
  if (std::ranges::none_of(steps, repacks)) return {};
  Findings errors = WheelState(plan.result(), context).check_installing();
  std::erase_if(errors, [](const Finding& finding) { return finding.severity != Severity::error; });
  if (errors.empty()) return {};
  std::set<std::tuple<Rule, std::string, Strings>> known;
  for (const Finding& finding : WheelState(plan.input(), context).check_installing())
    known.emplace(finding.rule, finding.file, finding.subjects);
  std::erase_if(errors, [&](const Finding& finding) {
    return known.contains({finding.rule, plan.name_in_input(finding.file), finding.subjects});
  });
  for (Finding& error : errors) {
    const std::string& name = error.file.empty() ? plan.input().path() : error.file;
    error.message = fmt::format("the edit would break `{}`: {}", name, error.message);
    error.hints = {"change the edit so that it does not cause this", kForceHint};
    error.cause.clear();
  }
  return errors;
}

Findings find_regressions(const Plan& plan, const EditSteps& steps, Purpose purpose, const policy::Platform& platform,
                          const Context& context) {
  const Difference difference(plan.input(), plan.result());
  const bool has_edits = !difference.edited.empty();
  const bool may_load_differently = has_edits || difference.has_other_libraries || difference.has_other_requirements;
  Findings regressions = find_variant_regressions(plan, context);
  extend(regressions, find_packaging_errors(plan, steps, context));
  if (!may_load_differently && !difference.has_removals) return regressions;

  const resolve::ExternalLibraries external{context.catalogue, platform};
  const State before(plan.input(), external, context.system_libraries, context);
  const State after(plan.result(), external, context.system_libraries.without(plan.input(), plan.result()), context);
  const TreeChange change{plan, before, after, steps, purpose, context};
  extend(regressions, find_lost_symbols(change));
  // A script may be rearranging many single files, so how the dependencies of one resolve now proves nothing.
  if (plan.input().kind() == tree::Kind::file) return regressions;
  extend(regressions, find_changed_interfaces(difference, plan.result()));
  extend(regressions, find_broken_checksums(difference, plan.result()));
  extend(regressions, find_stub_regressions(change));
  extend(regressions, find_broken_references(change));
  if (purpose == Purpose::edit && may_load_differently) extend(regressions, find_lost_providers(change));
  if (purpose == Purpose::edit ? may_load_differently : has_edits) extend(regressions, find_new_errors(change));
  return regressions;
}

/// Removes findings whose subjects an earlier error covers. Several checks can detect one problem, and the first
/// describes it best.
void remove_duplicates(Findings& regressions) {
  std::set<std::pair<std::string, std::string>> reported;
  std::erase_if(regressions, [&](const Finding& finding) {
    const auto is_reported = [&](const std::string& subject) { return reported.contains({finding.file, subject}); };
    if (!finding.subjects.empty() && std::ranges::all_of(finding.subjects, is_reported)) return true;
    if (finding.severity != Severity::error) return false;
    for (const std::string& subject : finding.subjects) reported.emplace(finding.file, subject);
    return false;
  });
}

/// Returns the regressions that the edits without `--force` cause by themselves.
Findings find_unforced_regressions(const Plan& plan, const EditSteps& steps, Purpose purpose,
                                   const policy::Platform& platform, const Context& context) {
  EditSteps unforced;
  for (const Edits& step : steps) {
    if (step.force) continue;
    // Slimming is slow, and can cause a regression only in a wheel variant.
    unforced.push_back(plan.input().is_wheel() && plan.input().package().is_variant ? step : step.without_slimming());
    unforced.back().missing_ok = true;
  }
  return find_regressions(apply_edits(plan.input(), unforced, context).plan, unforced, purpose, platform, context);
}

Error refusal(const Findings& errors) {
  const Finding& first = errors.front();
  Error error = refusal_error("{}", check::demangle_names(first.message)).with_hint(first.hints);
  for (const std::string& reason : first.notes) error = error.with_note(reason);
  return error.with_findings(errors);
}

/// Turns errors into warnings, and keeps only the first few findings of each rule and cause. The last one that is kept
/// gets the subjects of the rest.
Findings to_limited_warnings(const Findings& regressions) {
  constexpr std::size_t kMaxPerCause = 3;
  std::map<std::pair<Rule, std::string>, std::size_t> counts;
  for (const Finding& finding : regressions) ++counts[{finding.rule, finding.cause}];
  std::map<std::pair<Rule, std::string>, std::vector<std::size_t>> places;
  Findings warnings;
  for (const Finding& finding : regressions) {
    std::vector<std::size_t>& alike = places[{finding.rule, finding.cause}];
    if (alike.size() == kMaxPerCause) {
      warnings[alike.back()].about(finding.subjects);
      continue;
    }
    alike.push_back(warnings.size());
    Finding& added = warnings.emplace_back(finding);
    if (added.severity == Severity::error) {
      added.severity = Severity::warning;
      added.hints = {};
      added.with_note("this is only a warning because of `--force`");
    }
    // Findings that share a cause are printed as one group, with the notes of the first.
    const bool shows_count = alike.size() == (finding.cause.empty() ? kMaxPerCause : 1);
    const std::size_t count = counts[{finding.rule, finding.cause}];
    if (shows_count && count > kMaxPerCause)
      added.with_note(fmt::format("and {} more of this kind", count - kMaxPerCause));
  }
  return warnings;
}

bool is_error(const Finding& finding) { return finding.severity == Severity::error; }

}  // namespace

State::State(const tree::Tree& tree, const resolve::ExternalLibraries& external,
             const resolve::SystemLibraries& system_libraries, const Context& context)
    : installation(resolve::install(tree, {}, external.platform.arch, context.catalogue)),
      loaded([this, &external, system_libraries, &context] {
        return std::make_shared<resolve::Graph>(
            installation.tree().is_on_disk() ? resolve::load_with_own_first(installation, external, system_libraries)
                                             : resolve::load_on_clean_system(installation, external, context.workers));
      }),
      best_guess([this, &external, system_libraries, &context] {
        // A library known only from the catalogue has no symbols, and would hide the system's copy, which has them.
        const resolve::Installation alone(installation.tree());
        return std::make_shared<resolve::Graph>(
            resolve::load_by_best_guess(alone, external, system_libraries, context.from));
      }) {}

WheelState::WheelState(const tree::Tree& wheel, const Context& context)
    : context_(context),
      external_{context.catalogue, resolve::platform_of(wheel)},
      state_(wheel, external_, context.system_libraries, context) {}

check::CheckContext WheelState::check_context() const {
  return {state_.installation, graph(), check::clean_system(), options_, context_.catalogue, context_.workers};
}

Findings WheelState::check_distribution() const { return check::check_distributions(check_context()).front(); }

Findings WheelState::check_installing() const {
  return check::check_installing(check_context(), state_.installation.distributions().front(), {});
}

Findings enforce(Findings regressions, bool force) {
  remove_duplicates(regressions);
  Findings errors;
  std::ranges::copy_if(regressions, std::back_inserter(errors), is_error);
  if (!errors.empty() && !force) throw refusal(errors);
  return to_limited_warnings(regressions);
}

Finding regression(Rule rule, const std::string& file, const std::string& message, const Hints& hints) {
  return {rule, Severity::error, file, message, hints};
}

Hints hints_for_removed_dependency(const std::string& needed) {
  return {fmt::format("to remove the dependency too, add `--remove-needed {}`", needed),
          "if the library will be provided in another way, pass `--force`"};
}

Plan with_safety_check(const Plan& plan, const EditSteps& steps, Purpose purpose, const policy::Platform& platform,
                       const Context& context) {
  Findings regressions = find_regressions(plan, steps, purpose, platform, context);
  Findings errors;
  std::ranges::copy_if(regressions, std::back_inserter(errors), is_error);
  if (!errors.empty() && std::ranges::any_of(steps, &Edits::force)) {
    std::set<std::tuple<Rule, std::string, Strings>> unforced;
    for (const Finding& finding : find_unforced_regressions(plan, steps, purpose, platform, context)) {
      if (is_error(finding)) unforced.emplace(finding.rule, finding.file, finding.subjects);
    }
    std::erase_if(errors, [&](const Finding& finding) {
      return !unforced.contains({finding.rule, finding.file, finding.subjects});
    });
  }
  remove_duplicates(errors);
  if (!errors.empty()) throw refusal(errors);
  remove_duplicates(regressions);
  return plan.revised({.findings = to_limited_warnings(regressions)});
}

Findings check_variant_claims(const Plan& plan, bool force, const Context& context) {
  return enforce(find_variant_regressions(plan, context), force);
}

Findings check_edited_library(const tree::FilePtr& before, const tree::FilePtr& after, const Edits& step) {
  return enforce(find_changed_interface(*before, *after, {}), step.force);
}

}  // namespace wheelfix::plan
