// The guard looks at what a plan does, and not at which flags asked for it. It compares the input with the result, so
// an edit that is written tomorrow is guarded today. The difference between the two trees also says which questions can
// be skipped: stripping changes nothing that the loader sees, and costs nothing here.
//
// Take `--remove-file libg.so --remove-needed libg.so` on this wheel:
//
//     demo/__init__.py    from . import ext
//     demo/ext.so         needs libg.so, and takes `g` from it
//     demo/libg.so        defines `g`
//
//     symbols      ext.so no longer lists libg.so, and nothing else defines `g`: a harm
//     interface    ext.so still has its init function
//     references   libg.so is gone, but nothing that stays names it
//     suppliers    each name that ext.so still lists leads where it did
//     new errors   the gate finds `g` undefined, which has been said already
//
// A library of the build machine is evidence and never an excuse. It shows which symbols a file takes from a library
// that the wheel lacks. But it does not stand in for a file that is removed, since the wheel or the image will go where
// it is not.
//
// A sure harm is a refusal. `--force` makes it a warning, but only if the forced edits are to blame: the others are
// applied once more by themselves, and a harm that they do then too is still refused.
#include "wheelfix/plan/guard.hpp"

#include "wheelfix/check/summary.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/harms.hpp"

namespace wheelfix::plan {
namespace {

/// Whether the loader could tell two files apart.
bool load_alike(const elf::FactsPtr& one, const elf::FactsPtr& other) {
  if (one == other || !one || !other) return one == other;
  elf::Facts stripped = *one;
  stripped.debug_bytes = other->debug_bytes;
  return stripped == *other;
}

/// How two trees differ for the loader.
struct Difference {
  Difference(const tree::Tree& before, const tree::Tree& after) {
    for (const tree::FilePtr& file : after.files()) {
      const tree::FilePtr old = before.find(file->name());
      if (old && old != file && !load_alike(old->facts(), file->facts())) edited.emplace_back(old, file);
      if (!old && file->facts()) has_other_libraries = true;
    }
    for (const tree::FilePtr& file : before.files()) {
      if (after.find(file->name())) continue;
      has_removals = true;
      has_other_libraries = has_other_libraries || file->facts();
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
    inside.insert({base_name(file->name()), file->facts()->linkage.soname.value_or("")});
  Findings harms;
  for (const auto& [old, file] : difference.edited) {
    if (old->facts() && file->facts()) extend(harms, find_changed_interface(*old, *file, inside));
  }
  return harms;
}

Findings find_harms(const Plan& plan, const EditSteps& steps, Purpose purpose, const policy::Platform& platform,
                    const Context& context) {
  const Difference difference(plan.input(), plan.result());
  const bool has_edits = !difference.edited.empty();
  const bool may_load_otherwise = has_edits || difference.has_other_libraries || difference.has_other_requirements;
  Findings harms = find_variant_harms(plan, steps, context);
  if (!may_load_otherwise && !difference.has_removals) return harms;

  const resolve::Outside outside{context.catalogue, platform};
  const State before(plan.input(), outside, context.host, context);
  const State after(plan.result(), outside, context.host.without(plan.input(), plan.result()), context);
  const Comparison change{before, after, steps, purpose, context};
  extend(harms, find_lost_symbols(change));
  // A bare file is one of many that a script is arranging, so where its names lead just now proves nothing.
  if (plan.input().kind() == tree::Kind::file) return harms;
  extend(harms, find_changed_interfaces(difference, plan.result()));
  extend(harms, find_stub_harms(change));
  extend(harms, find_broken_references(change));
  if (purpose == Purpose::edit && may_load_otherwise) extend(harms, find_lost_suppliers(change));
  if (purpose == Purpose::edit ? may_load_otherwise : has_edits) extend(harms, find_new_errors(change));
  return harms;
}

/// One fault shows to several of the questions. The first to see it says it best.
void drop_repeats(Findings& harms) {
  std::set<std::pair<std::string, std::string>> told;
  std::erase_if(harms, [&](const Finding& it) {
    const auto is_told = [&](const std::string& subject) { return told.contains({it.file, subject}); };
    if (!it.subjects.empty() && std::ranges::all_of(it.subjects, is_told)) return true;
    if (it.severity != Severity::error) return false;
    for (const std::string& subject : it.subjects) told.emplace(it.file, subject);
    return false;
  });
}

/// The harms that the edits without `--force` do by themselves.
Findings find_unforced_harms(const Plan& plan, const EditSteps& steps, Purpose purpose,
                             const policy::Platform& platform, const Context& context) {
  EditSteps unforced;
  for (const Edits& step : steps) {
    if (step.force) continue;
    // Making files smaller takes long, and can harm only a variant.
    unforced.push_back(plan.input().is_wheel() && plan.input().package().is_variant ? step : step.without_slimming());
    unforced.back().missing_ok = true;
  }
  return find_harms(apply_edits(plan.input(), unforced, context).plan, unforced, purpose, platform, context);
}

Error refusal(const Findings& errors) {
  constexpr std::size_t kMostShown = 6;
  Error error = refused("{}", check::for_people(errors.front().message)).with_hint(errors.front().hint);
  for (std::size_t i = 1; i < std::min(errors.size(), kMostShown); ++i)
    error = error.with_detail(check::for_people(errors[i].message));
  if (errors.size() > kMostShown) error = error.with_detail(fmt::format("and {} more", errors.size() - kMostShown));
  return error.with_findings(errors);
}

/// Of each rule and cause, the first few stand for the rest.
Findings as_few_warnings(const Findings& harms) {
  constexpr std::size_t kMostAlike = 3;
  std::map<std::pair<Rule, std::string>, std::size_t> counts;
  for (const Finding& it : harms) ++counts[{it.rule, it.cause}];
  std::map<std::pair<Rule, std::string>, std::vector<std::size_t>> places;
  Findings warnings;
  for (const Finding& it : harms) {
    std::vector<std::size_t>& alike = places[{it.rule, it.cause}];
    if (alike.size() == kMostAlike) {
      warnings[alike.back()].about(it.subjects);
      continue;
    }
    alike.push_back(warnings.size());
    Finding& told = warnings.emplace_back(it);
    if (std::exchange(told.severity, Severity::warning) == Severity::error) told.hint.clear();
    const std::size_t count = counts[{it.rule, it.cause}];
    if (alike.size() == kMostAlike && count > kMostAlike)
      told.message += fmt::format(" (and {} more of this kind)", count - kMostAlike);
  }
  return warnings;
}

bool is_error(const Finding& finding) { return finding.severity == Severity::error; }

}  // namespace

State::State(const tree::Tree& tree, const resolve::Outside& outside, const resolve::Host& host, const Context& context)
    : installation(resolve::install(tree, {}, outside.platform.arch, context.catalogue)),
      loaded([this, &outside, host, &context] {
        return std::make_shared<resolve::Graph>(
            installation.tree().is_on_disk() ? resolve::load_with_own_first(installation, outside, host)
                                             : resolve::load_on_clean_machine(installation, outside, context.workers));
      }),
      meant([this, &outside, host, &context] {
        // A promised library has no symbols to show, and would hide the machine's copy, which has.
        const resolve::Installation alone(installation.tree());
        return std::make_shared<resolve::Graph>(resolve::load_by_best_guess(alone, outside, host, context.from));
      }) {}

Finding harm(Rule rule, const std::string& file, const std::string& message, const std::string& hint) {
  return {rule, Severity::error, file, message, hint};
}

Plan guarded(const Plan& plan, const EditSteps& steps, Purpose purpose, const policy::Platform& platform,
             const Context& context) {
  Findings harms = find_harms(plan, steps, purpose, platform, context);
  Findings errors;
  std::ranges::copy_if(harms, std::back_inserter(errors), is_error);
  if (!errors.empty() && std::ranges::any_of(steps, &Edits::force)) {
    std::set<std::tuple<Rule, std::string, Strings>> unforced;
    for (const Finding& it : find_unforced_harms(plan, steps, purpose, platform, context)) {
      if (is_error(it)) unforced.emplace(it.rule, it.file, it.subjects);
    }
    std::erase_if(errors, [&](const Finding& it) { return !unforced.contains({it.rule, it.file, it.subjects}); });
  }
  drop_repeats(errors);
  if (!errors.empty()) throw refusal(errors);
  drop_repeats(harms);
  return plan.revised({.findings = as_few_warnings(harms)});
}

Findings guard_claims(const Plan& plan, bool force, const Context& context) {
  const Findings harms = find_variant_harms(plan, {}, context);
  if (!harms.empty() && !force) throw refusal(harms);
  return as_few_warnings(harms);
}

Findings guard_alone(const tree::FilePtr& before, const tree::FilePtr& after, const Edits& step) {
  const Findings harms = find_changed_interface(*before, *after, {});
  if (!harms.empty() && !step.force) throw refusal(harms);
  return as_few_warnings(harms);
}

}  // namespace wheelfix::plan
