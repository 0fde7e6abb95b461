#include "wheelfix/plan/apply_edits.hpp"

#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/plan/guard.hpp"
#include "wheelfix/plan/licences.hpp"
#include "wheelfix/plan/local_version.hpp"
#include "wheelfix/plan/members.hpp"
#include "wheelfix/plan/requirements.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/installers.hpp"

namespace wheelfix::plan {
namespace {

bool is_bare(const tree::Tree& tree) { return tree.kind() == tree::Kind::file; }

void require_suits_directory(const tree::Tree& tree, const Edits& step, const Context& context) {
  if (step.changes_requirements() || !step.local_version.empty())
    throw misused("this is a directory, and only a wheel has requirements or a version to edit");
  if (step.changes_linkage() || step.changes_wheel()) require_whole_site(tree, step, context);
}

Findings review_directory(const tree::Tree& tree, const Edits& step) {
  if (!tree.has_elf())
    throw refused("this directory has no ELF files").with_hint("to edit wheels in it, name them, as in `DIR/*.whl`");
  Strings unread;
  for (const tree::FilePtr& file : tree.files()) {
    if (!file->body().damage.empty() && file->looks_loadable() && step.selects(file->name()))
      unread.push_back(file->name());
  }
  if (unread.empty()) return {};
  if (!step.force) {
    throw refused("the edit cannot reach what is damaged or cannot be read: {}", listed(unread, 3))
        .with_hint(
            "remove that with `--remove-file`, leave it out with `--only` (in `slim`, `--keep`), or pass `--force` to "
            "edit the rest");
  }
  return {warning(Rule::elf, "left alone what is damaged or cannot be read: " + listed(unread, 3)).about(unread)};
}

/// An edit that already holds is no change, so it succeeds on a vendor file too.
EditedFiles edit_bare_file(const tree::Tree& tree, Edits step, const Context& context) {
  const tree::FilePtr& file = tree.files().front();
  const std::string dist_info = base_name(tree::dist_info_listing(tree::file_to_replace(file->name())));
  const std::string owner = wheel::normalise(dist_info.substr(0, dist_info.find('-')));
  const bool is_spared = !std::exchange(step.modify_vendor, true) && context.catalogue.is_vendors(file->name(), owner);
  EditedFiles edited = edit_files({file}, tree, step, Demand::always, context);
  if (is_spared && !edited.files.front().transforms.empty()) {
    throw refused("this is a vendor file, whose licence may forbid changing it")
        .with_hint("pass `--modify-vendor` to edit it");
  }
  return edited;
}

Revision edit_elf_files(const tree::Tree& tree, const Edits& step, const Context& context, Encountered& met) {
  if (!step.changes_elf()) return {};
  const Findings skipped = tree.kind() == tree::Kind::directory ? review_directory(tree, step) : Findings{};
  if (tree.kind() != tree::Kind::directory) require_native(tree, step);
  const EditedFiles edited = is_bare(tree) ? edit_bare_file(tree, step, context)
                                           : edit_files(tree.elf_files(), tree, step, Demand::where_it_suits, context);
  met.add(edited.met);
  Revision revision{.findings = edited.findings, .byproducts = edited.byproducts};
  extend(revision.findings, skipped);
  std::ranges::copy_if(edited.files, std::back_inserter(revision.put),
                       [](const PlannedFile& it) { return !it.transforms.empty(); });
  if (!edited.met.spared.empty()) revision.findings.push_back(note_of_spared(edited.met));
  const UnwantedData data = data_for_other_gpus(tree.files(), step, context.catalogue);
  revision.dropped = data.names;
  extend(met.served, data.served);
  return revision;
}

/// patchelf does not mind a name that matches nothing, and scripts give it many files at once.
Findings review_bare_file(const tree::Tree& tree, Edits step, const Encountered& met) {
  Findings findings;
  if (!step.selects(tree.path()))
    return {warning(Rule::unmatched,
                    fmt::format("`--only {}` does not match it, so those edits are left out", join(step.only, " ")))};
  require_served(step, met, findings);
  step.missing_ok = true;
  require_names_match(step, met, findings);
  return findings;
}

}  // namespace

void require_whole_site(const tree::Tree& directory, const Edits& step, const Context& context) {
  const Strings above = tree::dist_infos_above(context.host.machine().root.on_disk(directory.root()));
  if (above.empty() || step.force) return;
  throw refused("this is part of `{}`, whose other files may need what the edit changes", directory_of(above[0]))
      .with_hint("give that directory, with `--only` or in `slim` with `--keep`; or pass `--force`");
}

void require_native(const tree::Tree& tree, const Edits& step) {
  tree::require_linux(tree);
  if (!tree.has_elf()) throw tree.is_wheel() ? tree::pure_python() : refused("it has no ELF files");
  for (const tree::FilePtr& file : tree.files()) {
    if (file->body().damage.empty() || !file->looks_loadable() || !step.selects(file->name())) continue;
    throw damaged("`{}` is a damaged ELF file: {}", file->name(), file->body().damage)
        .with_hint("rebuild it, or leave it out with `--remove-file`");
  }
}

AppliedEdits apply_edits(const tree::Tree& input, const EditSteps& steps, const Context& context) {
  AppliedEdits applied{Plan(input), {}};
  Plan& plan = applied.plan;
  for (const Edits& step : steps) {
    if (is_bare(input) && step.changes_wheel())
      throw misused("this is an ELF file, and has no members, requirements or version to edit");
    if (input.kind() == tree::Kind::directory) require_suits_directory(input, step, context);
    Encountered& met = applied.met.emplace_back();
    if (!step.remove_files.empty() || !step.stub.empty() || !step.keep_arch.empty()) {
      for (const tree::FilePtr& file : plan.result().files()) met.names.push_back(file->name());
    }
    plan = plan.revised(remove_files(plan.result(), step));
    plan = plan.revised(stub_matching(plan.result(), step, context));
    plan = plan.revised(edit_elf_files(plan.result(), step, context, met));
    plan = plan.revised(edit_requirements(plan.result(), step));
  }
  return applied;
}

Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context) {
  const auto [edited, met] = apply_edits(input, steps, context);
  Revision review;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (is_bare(input)) {
      extend(review.findings, review_bare_file(input, steps[i], met[i]));
    } else {
      require_names_match(steps[i], met[i], review.findings);
      require_served(steps[i], met[i], review.findings);
    }
  }
  return finished(edited.revised(review), steps, context);
}

Plan finished(const Plan& plan, const EditSteps& steps, const Context& context) {
  Plan safe = guarded(plan, steps, Purpose::edit, resolve::platform_of(plan.input()), context);
  if (!plan.input().is_wheel()) return safe;
  return with_local_version(safe.revised(revise_licences(safe.result(), {}, context.catalogue)), local_label_of(steps));
}

}  // namespace wheelfix::plan
