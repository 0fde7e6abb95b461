#include "wheelfix/plan/file_edits.hpp"

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/drivers.hpp"
#include "wheelfix/plan/slimming.hpp"

namespace wheelfix::plan {
namespace {

/// The change to one file's linkage, which any thread may make.
struct LinkageEdit {
  std::size_t index;
  elf::Changes changes;
  Findings findings{};
};

}  // namespace

EditedFiles edit_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       Demand demand, const Context& context) {
  EditedFiles edited;
  for (const tree::FilePtr& file : files) edited.files.push_back({file});
  if (!step.changes_elf()) return edited;

  const resolve::Installation home(tree);
  std::vector<LinkageEdit> jobs;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const tree::FilePtr& file = files[i];
    edited.met.names.push_back(file->name());
    if (!step.selects(file->name())) continue;
    Findings findings;
    elf::Changes changes = linkage_changes(step, file, home, demand, context, findings);
    if (step.modify_vendor || elf::is_stub(*file->facts()) ||
        !context.catalogue.is_vendors(file->name(), home.distribution_at(tree.location_of(file->name())))) {
      edited.met.files.push_back(file);
      jobs.push_back({i, std::move(changes), std::move(findings)});
    } else if (step.slims() || changes.linkage != file->facts()->linkage || !changes.has_only_linkage()) {
      edited.met.spared.push_back(file);
    }
  }

  const Findings of_drivers = require_driver_for_zstd(edited.met.files, step, context);
  const EditedFiles slim = slim_files(edited.met.files, step, context);
  edited.met.add(slim.met);
  edited.findings = slim.findings;
  extend(edited.findings, of_drivers);
  edited.byproducts = slim.byproducts;
  context.workers.for_each(jobs.size(), [&](std::size_t i) {
    PlannedFile& planned = edited.files[jobs[i].index] = slim.files[i];
    planned.file = with_linkage(planned.file, jobs[i].changes, jobs[i].findings);
    if (planned.file != slim.files[i].file) planned.transforms.push_back(Transform::edit);
  });
  for (const LinkageEdit& job : jobs) extend(edited.findings, job.findings);
  return edited;
}

tree::FilePtr with_edit(const tree::FilePtr& file, const elf::Edited& edited, Findings& findings) {
  add_for_file(findings, file->name(), edited.findings);
  // A removed name stays among the strings, where it says nothing of dlopen.
  Strings mentioned = file->body().mentioned;
  std::erase_if(mentioned, [&](const std::string& name) { return contains(file->facts()->linkage.needed, name); });
  Strings unlisted = file->body().unlisted;
  for (const std::string& name : file->facts()->linkage.needed) {
    if (!contains(edited.facts->linkage.needed, name)) unlisted.push_back(name);
  }
  return file->with_body({edited.content, edited.facts, "", mentioned, unlisted});
}

tree::FilePtr with_linkage(const tree::FilePtr& file, const elf::Changes& changes, Findings& findings) {
  const elf::Edited edited = within(file->name(), [&] { return elf::edit(file->content(), file->facts(), changes); });
  return edited.content.is(file->content()) ? file : with_edit(file, edited, findings);
}

}  // namespace wheelfix::plan
