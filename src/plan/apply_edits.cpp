#include "wheelfix/plan/apply_edits.hpp"

#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/plan/licences.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/optional.hpp"
#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/provenance/sbom.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::plan {
namespace {

/// Whether a `--remove-file` glob matches a file. A glob that ends with a slash matches all files under a directory.
/// On disk, the glob may also start at the file's site-packages.
bool matches_removal(const std::string& glob, const std::string& name, const Strings& sites) {
  const auto matches_name = [&](const std::string& path) {
    return glob.ends_with('/') ? matches(glob + "*", path) : matches_member(glob, path);
  };
  return matches_name(name) || std::ranges::any_of(sites, [&](const std::string& site) {
           return name.starts_with(site) && matches_name(name.substr(site.size()));
         });
}

/// Removes the `License-File` lines of removed files. PyPI rejects a wheel if a declared license file is missing.
void undeclare_licences(const tree::Tree& tree, Revision& revision) {
  const wheel::Package& package = tree.package();
  wheel::Headers metadata = package.metadata;
  const auto is_removed = [&](const std::string& path) {
    return contains(revision.dropped, package.member("licenses/" + path));
  };
  if (metadata.remove("License-File", is_removed) == 0) return;
  revision.put_text(tree, package.member("METADATA"), metadata.text());
  revision.findings.push_back(warning(
      Rule::licence, "`--remove-file` removes a licence file, so its `License-File` line was removed from METADATA",
      "check that the wheel may be distributed without that file"));
}

}  // namespace

Revision remove_files(const tree::Tree& tree, const Edits& step) {
  Revision revision;
  if (step.remove_files.empty()) return revision;
  Strings selected;
  for (const tree::FilePtr& file : tree.files()) {
    // conda names its metadata file after the package, so a glob for the package's libraries would match it too.
    const bool is_record = tree.is_on_disk() && tree::is_installers_record(tree.location_of(file->name()));
    if (step.selects(file->name()) && !is_record) selected.push_back(file->name());
  }
  Strings sites;
  for (const tree::DistInfo& info : tree.dist_infos()) {
    if (!info.site.empty()) add_once(sites, info.site + "/");
  }
  const auto removes = [&](const std::string& glob, const std::string& name) {
    return matches_removal(glob, name, sites);
  };
  for (const std::string& glob : step.remove_files) {
    if (std::ranges::none_of(selected, [&](const std::string& name) { return removes(glob, name); }))
      require_match(step, "--remove-file", glob, selected, revision.findings);
  }
  std::set<std::string> required;
  for (const tree::DistInfo& dist_info : tree.dist_infos()) {
    const std::string info = join_path(dist_info.site, dist_info.package.dist_info);
    required.insert({info + "/METADATA", info + "/WHEEL", info + "/RECORD"});
  }
  for (const std::string& name : selected) {
    if (std::ranges::none_of(step.remove_files, [&](const std::string& glob) { return removes(glob, name); })) continue;
    if (required.contains(name)) {
      throw refusal_error("cannot remove `{}`: installers require this file", name)
          .with_hint("change the `--remove-file` pattern so that it does not match the file");
    }
    revision.dropped.push_back(name);
  }
  if (tree.is_wheel()) undeclare_licences(tree, revision);
  return revision;
}

UnwantedData data_for_other_gpus(const std::vector<tree::FilePtr>& files, const Edits& step,
                                 const gpu::Catalogue& catalogue) {
  UnwantedData unwanted;
  if (step.keep_arch.empty()) return unwanted;
  Strings directories;
  for (const tree::FilePtr& file : files) {
    const gpu::VendorLibrary* vendor = is_library_name(file->name()) ? catalogue.vendor(file->name()) : nullptr;
    if (vendor == nullptr) continue;
    for (const std::string& data : vendor->data)
      add_once(directories, join_path(directory_of(file->name()), data) + "/");
  }
  for (const std::string& directory : directories) {
    Strings paths;
    for (const tree::FilePtr& file : files) {
      if (file->name().starts_with(directory) && step.selects(file->name()))
        paths.push_back(file->name().substr(directory.size()));
    }
    // A directory with no data for the requested GPUs is left unchanged, as a library with no code for them is.
    const gpu::Archs here = gpu::gpus_with_data(paths, step.keep_arch.gpus);
    if (here.empty()) continue;
    extend(unwanted.supported, here);
    for (const std::string& path : paths) {
      if (!gpu::data_matches_gpus(path, step.keep_arch.gpus)) unwanted.names.push_back(directory + path);
    }
  }
  return unwanted;
}

namespace {

/// Raises Metadata-Version to at least `first`. PyPI rejects a field that is newer than the declared version.
void require_metadata_version(wheel::Headers& metadata, const std::string& first) {
  if (wheel::Version::parse(metadata.get("Metadata-Version")) < wheel::Version::parse(first))
    metadata.set("Metadata-Version", {first});
}

}  // namespace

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
  require_metadata_version(metadata, "1.2");

  // pip installs an extra's requirements only if the extra is declared.
  Strings declared;
  for (const std::string& extra : metadata.all("Provides-Extra")) declared.push_back(wheel::normalise(extra));
  for (const std::string& extra : requirement->for_extras()) {
    if (!wheel::is_valid_name(extra)) {
      throw usage_error("invalid extra name `{}`", extra)
          .with_hint("use letters and digits, with `-`, `_` or `.` only between them");
    }
    if (!contains(declared, extra)) metadata.add("Provides-Extra", extra);
    require_metadata_version(metadata, "2.1");
  }
}

Revision edit_requirements(const tree::Tree& wheel, const Edits& step) {
  Revision revision;
  if (!step.changes_requirements()) return revision;
  wheel::Headers metadata = wheel.package().metadata;
  Strings names;
  for (const std::string& text : metadata.all("Requires-Dist")) names.push_back(wheel::required_name(text));
  for (const std::string& given : step.remove_requires) {
    const std::string glob = replace_all(replace_all(lower(given), "_", "-"), ".", "-");
    require_match(step, "--remove-requires", glob, names, revision.findings);
    metadata.remove("Requires-Dist",
                    [&](const std::string& text) { return matches(glob, wheel::required_name(text)); });
  }
  for (const std::string& text : step.add_requires) add_requirement(metadata, text, revision.findings);
  revision.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return revision;
}

namespace {

std::string with_label(const std::string& version, const std::string& label) {
  return version.substr(0, version.find('+')) + "+" + label;
}

/// Returns the name that `member` has once the dist-info and data directories have the label.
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
        warning(Rule::metadata, fmt::format("`--local-version` replaces the existing label of version `{}`", version),
                "update any requirement that pins the old version"));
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
    if (wheel.find(name)) {
      throw refusal_error("cannot rename `{}` for `--local-version`: `{}` already exists", file->name(), name)
          .with_hint("choose another label");
    }
    revision.dropped.push_back(file->name());
    revision.put.push_back({file->renamed(name), {Transform::move}, file->name()});
  }
  return revision;
}

}  // namespace

std::string parse_local_label(const std::string& text) {
  const std::optional<wheel::Version> version = wheel::Version::parse(text.starts_with('+') ? "0" + text : "0+" + text);
  if (!version || version->local.empty())
    throw usage_error("invalid local version label `{}`", text)
        .with_hint("use letters, digits and dots, as in `cu130.sm90`");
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

namespace {

bool is_bare(const tree::Tree& tree) { return tree.kind() == tree::Kind::file; }

void require_valid_for_directory(const tree::Tree& tree, const Edits& step, const Context& context) {
  if (step.changes_requirements() || !step.local_version.empty()) {
    throw usage_error("cannot edit the requirements or version of a directory")
        .with_hint("use `--add-requires`, `--remove-requires` and `--local-version` only on a wheel");
  }
  if (step.changes_linkage() || step.changes_wheel()) require_whole_site(tree, step, context);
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
  for (const Edits& step : steps) {
    if (is_bare(input) && step.changes_wheel()) {
      throw usage_error(
          "cannot remove files, stub libraries, make them optional, or edit metadata in a single ELF file")
          .with_hint("run the command on the wheel that contains the file");
    }
    if (input.kind() == tree::Kind::directory) require_valid_for_directory(input, step, context);
    MatchedNames& matched = applied.matched.emplace_back();
    if (!step.remove_files.empty() || !step.stub.empty() || !step.optional.empty() || !step.keep_arch.empty()) {
      for (const tree::FilePtr& file : plan.result().files()) matched.names.push_back(file->name());
    }
    plan = plan.revised(remove_files(plan.result(), step));
    plan = plan.revised(stub_matching(plan.result(), step, context));
    plan = plan.revised(edit_elf_files(plan.result(), step, context, matched));
    plan = plan.revised(edit_requirements(plan.result(), step));
    plan = plan.revised(make_optional(plan.result(), step, context));
  }
  return applied;
}

Plan plan_edit(const tree::Tree& input, const EditSteps& steps, const Context& context) {
  const auto [edited, matched] = apply_edits(input, steps, context);
  Revision review;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (is_bare(input)) {
      extend(review.findings, check_bare_file_matches(input, steps[i], matched[i]));
    } else {
      require_names_match(steps[i], matched[i], review.findings);
      require_gpu_code(steps[i], matched[i], review.findings);
    }
  }
  return finish_plan(edited.revised(review), steps, context);
}

Plan finish_plan(const Plan& plan, const EditSteps& steps, const Context& context) {
  Plan safe = with_safety_check(plan, steps, Purpose::edit, resolve::platform_of(plan.input()), context);
  if (!plan.input().is_wheel()) return safe;
  return with_local_version(safe.revised(revise_licences(safe.result(), {}, context.catalogue)), local_label_of(steps));
}

}  // namespace wheelfix::plan
