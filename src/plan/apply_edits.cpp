#include "wheelfix/plan/apply_edits.hpp"

#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/plan/identity.hpp"
#include "wheelfix/plan/licences.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/members.hpp"
#include "wheelfix/plan/metadata_edits.hpp"
#include "wheelfix/plan/optional.hpp"
#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/plan/tags.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::plan {
namespace {

bool is_bare(const tree::Tree& tree) { return tree.kind() == tree::Kind::file; }

/// Throws if a step has edits that do not apply to this kind of input.
void require_applicable(const tree::Tree& tree, const EditSteps& steps, const Context& context) {
  for (const Edits& step : steps) {
    if (is_bare(tree) && step.changes_wheel()) {
      throw usage_error(
          "cannot remove files, stub libraries, make them optional, or edit metadata in a single ELF file")
          .with_hint("run the command on the wheel that contains the file");
    }
    if (tree.kind() != tree::Kind::directory) continue;
    if (step.changes_package()) {
      throw usage_error("cannot edit the metadata or tags of a directory, or add or move its files")
          .with_hint("run the command on a wheel");
    }
    if (step.changes_linkage() || step.changes_wheel()) require_whole_site(tree, step, context);
  }
}

/// Applies the edits that change which files there are.
Plan with_member_edits(Plan plan, const Edits& step, const Context& context) {
  for (const std::string& path : step.package.merge) plan = with_merged(plan, path, step, context);
  plan = plan.revised(remove_files(plan.result(), step));
  for (const auto& [from, to] : step.package.move_files) plan = with_moved(plan, from, to, step);
  for (const auto& [source, destination] : step.package.add_files) plan = with_added(plan, source, destination, step);
  return plan;
}

Findings check_directory_files(const tree::Tree& tree, const Edits& step) {
  if (!tree.has_elf())
    throw refusal_error("no ELF files found in this directory")
        .with_hint("to edit the wheels in a directory, pass their paths, as in `DIR/*.whl`");
  Strings unreadable;
  for (const tree::FilePtr& file : tree.files()) {
    if (!file->body().parse_error.empty() && file->looks_loadable() && step.selects(file->name()))
      unreadable.push_back(file->name());
  }
  if (unreadable.empty()) return {};
  if (!step.force) {
    throw refusal_error("cannot edit corrupt or unreadable files: {}", format_list(unreadable, 3))
        .with_hint({"to delete them, pass `--remove-file`",
                    "to skip them, select other files with `--only` (for `slim`, exclude them with `--keep`)",
                    "pass `--force` to edit the remaining files"});
  }
  return {warning(Rule::elf, "skipped corrupt or unreadable files: " + format_list(unreadable, 3)).about(unreadable)};
}

/// Edits a file that the user named directly. A vendor file is rejected only if the edit would really change it.
EditedFiles edit_bare_file(const tree::Tree& tree, Edits step, const Context& context) {
  const tree::FilePtr& file = tree.files().front();
  tree::SitePackages sites;
  const std::vector<const tree::InstalledDist*> owners = sites.owners_of(tree::file_to_replace(file->name()));
  const std::string owner = owners.empty() ? "" : owners.front()->name();
  const bool is_protected =
      !std::exchange(step.modify_vendor, true) && context.catalogue.is_vendors(file->name(), owner);
  EditedFiles edited = edit_files({file}, tree, step, IfUnsuitable::fail, context);
  if (is_protected && !edited.files.front().transforms.empty()) {
    throw refusal_error("cannot edit a vendor file without `--modify-vendor`")
        .with_note("the vendor's licence may forbid modifying the file")
        .with_hint("if the licence allows changes, pass `--modify-vendor`");
  }
  return edited;
}

Revision edit_elf_files(const tree::Tree& tree, const Edits& step, const Context& context, MatchedNames& matched) {
  if (!step.changes_elf()) return {};
  const Findings skipped = tree.kind() == tree::Kind::directory ? check_directory_files(tree, step) : Findings{};
  if (tree.kind() != tree::Kind::directory) require_native(tree, step);
  const EditedFiles edited = is_bare(tree) ? edit_bare_file(tree, step, context)
                                           : edit_files(tree.elf_files(), tree, step, IfUnsuitable::skip, context);
  matched.add(edited.matched);
  Revision revision{.findings = edited.findings, .slimming_outputs = edited.slimming_outputs};
  extend(revision.findings, skipped);
  std::ranges::copy_if(edited.files, std::back_inserter(revision.put),
                       [](const PlannedFile& file) { return !file.transforms.empty(); });
  if (!edited.matched.skipped_vendor_files.empty()) {
    revision.findings.push_back(step.is_default_strip ? summarise_skipped_vendor_files(edited.matched)
                                                      : note_skipped_vendor_files(edited.matched));
  }
  const UnwantedData data = data_for_other_gpus(tree.files(), step, context.catalogue);
  revision.dropped = data.names;
  extend(matched.supported, data.supported);
  return revision;
}

/// Checks that the options matched a file that the user named directly. An unmatched name is only a warning, because
/// patchelf ignores it, and scripts pass many files at once.
Findings check_bare_file_matches(const tree::Tree& tree, Edits step, const MatchedNames& matched) {
  Findings findings;
  if (!step.selects(tree.path()))
    return {warning(Rule::unmatched, fmt::format("skipped the edits for `--only {}`, which does not match this file",
                                                 join(step.only, " ")))};
  require_gpu_code(step, matched, findings);
  step.missing_ok = true;
  require_names_match(step, matched, findings);
  return findings;
}

}  // namespace

void require_whole_site(const tree::Tree& directory, const Edits& step, const Context& context) {
  tree::SitePackages sites(context.system_libraries.system().root);
  const std::vector<const tree::Site*> above = sites.above(directory.root());
  if (above.empty() || step.force) return;
  throw refusal_error("cannot safely edit a subdirectory of `{}`", above.front()->path())
      .with_note("packages outside the subdirectory may depend on the files being changed")
      .with_hint(
          {fmt::format(
               "run the command on `{}`, and select files with `--only` (for `slim`, exclude them with `--keep`)",
               above.front()->path()),
           "pass `--force` to skip this check"});
}

void require_native(const tree::Tree& tree, const Edits& step) {
  tree::require_linux(tree);
  if (!tree.has_elf()) throw tree.is_wheel() ? tree::pure_python() : refusal_error("no ELF files found");
  for (const tree::FilePtr& file : tree.files()) {
    if (file->body().parse_error.empty() || !file->looks_loadable() || !step.selects(file->name())) continue;
    throw input_error("corrupt ELF file `{}`: {}", file->name(), file->body().parse_error)
        .with_hint({"rebuild the file", "to delete the file from a wheel, use `wheelfix --remove-file`"});
  }
}

AppliedEdits apply_edits(const tree::Tree& input, const EditSteps& steps, const Context& context) {
  AppliedEdits applied{Plan(input), {}};
  Plan& plan = applied.plan;
  require_applicable(input, steps, context);
  for (const Edits& step : steps) {
    MatchedNames& matched = applied.matched.emplace_back();
    if (!step.remove_files.empty() || !step.stub.empty() || !step.optional.empty() || !step.keep_arch.empty()) {
      for (const tree::FilePtr& file : plan.result().files()) matched.names.push_back(file->name());
    }
    plan = with_member_edits(plan, step, context);
    plan = plan.revised(stub_matching(plan.result(), step, context));
    plan = plan.revised(edit_elf_files(plan.result(), step, context, matched));
    plan = plan.revised(edit_metadata(plan.result(), step));
    plan = plan.revised(set_python_tags(plan.result(), step));
    plan = plan.revised(make_optional(plan.result(), step, context));
  }
  return applied;
}

Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context) {
  require_applicable(input, steps, context);
  const Plan renamed = plan_name(input, steps);
  const auto [edited, matched] = apply_edits(renamed.result(), steps, context);
  Revision review;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (is_bare(input)) {
      extend(review.findings, check_bare_file_matches(input, steps[i], matched[i]));
    } else {
      require_names_match(steps[i], matched[i], review.findings);
      require_gpu_code(steps[i], matched[i], review.findings);
    }
  }
  return finish_identity(renamed, finish_plan(edited.revised(review), steps, context), steps, context);
}

std::string output_file_name(const std::string& name, const EditSteps& steps) {
  return file_name_with_tags(file_name_with_identity(name, steps), steps);
}

bool needs_elf_info(const wheel::Package& package, const EditSteps& steps) {
  const auto may_affect_libraries = [](const Edits& step) {
    const PackageEdits& edits = step.package;
    const auto is_about_loading = [](const auto& field) { return field.first.starts_with("Requires-"); };
    return step.changes_elf() || step.changes_libraries() || edits.changes_files() || edits.changes_requirements() ||
           std::ranges::any_of(edits.set_metadata, is_about_loading) ||
           std::ranges::any_of(edits.remove_metadata, is_about_loading);
  };
  return package.is_variant || std::ranges::any_of(steps, may_affect_libraries) || widens_tags(package, steps);
}

Plan finish_plan(const Plan& plan, const EditSteps& steps, const Context& context) {
  const Plan tagged = with_checked_tags(plan, steps, context);
  Plan safe = with_safety_check(tagged, steps, Purpose::edit, resolve::platform_of(plan.input()), context);
  return plan.input().is_wheel() ? safe.revised(revise_licences(safe.result(), {}, context.catalogue)) : safe;
}

}  // namespace wheelfix::plan
