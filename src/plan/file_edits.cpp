#include "wheelfix/plan/file_edits.hpp"

#include "wheelfix/elf/strip.hpp"
#include "wheelfix/gpu/prune.hpp"

namespace wheelfix::plan {
namespace {

/// The work on one file, which any thread may do.
struct Job {
  PlannedFile& planned;
  elf::Changes changes;
  Notes notes{};
  gpu::Archs served{};

  void take(const tree::FilePtr& file, Transform transform) {
    if (file->content().is(planned.file->content())) return;
    planned.file = file;
    planned.transforms.push_back(transform);
  }
};

tree::FilePtr with_edit(const tree::FilePtr& file, const elf::Edited& edited, Notes& notes) {
  for (const Note& note : edited.notes) notes.push_back({fmt::format("{}: {}", file->name(), note.warning), note.hint});
  // A removed name stays among the strings, where it says nothing of dlopen.
  Strings mentioned = file->body().mentioned;
  std::erase_if(mentioned, [&](const std::string& name) { return contains(file->facts()->linkage.needed, name); });
  return file->with_body({edited.content, edited.facts, "", mentioned});
}

void prune(Job& job, const gpu::ArchList& wanted) {
  const tree::FilePtr file = job.planned.file;
  const gpu::DeviceCode code = gpu::read_device_code(file->content());
  std::ranges::copy_if(wanted.gpus, std::back_inserter(job.served), [&](const auto& gpu) { return code.serves(gpu); });
  if (code.unrecognised || !std::ranges::all_of(code.containers, &gpu::Container::prunable)) {
    job.notes.push_back({fmt::format(
        "{}: some of its device code has a layout that cannot be pruned, and is left as it is", file->name())});
  }
  if (!job.served.empty()) {
    job.take(with_edit(file, {gpu::prune(file->content(), code, wanted), file->facts()}, job.notes), Transform::prune);
  } else if (!code.containers.empty()) {
    job.notes.push_back({fmt::format("{}: none of its device code serves {}, so it is left as it is", file->name(),
                                     listed(gpu::names_of(wanted.gpus)))});
  }
}

void run(Job& job, const Edits& step) {
  const tree::FilePtr file = job.planned.file;
  within(file->name(), [&] {
    if (step.strip) job.take(with_edit(file, elf::strip(file->content(), file->facts()), job.notes), Transform::strip);
    if (!step.keep_arch.empty()) prune(job, step.keep_arch);
  });
  job.take(with_linkage(job.planned.file, job.changes, job.notes), Transform::edit);
}

}  // namespace

EditedFiles edit_files(const std::vector<tree::FilePtr>& files, const Edits& step, Demand demand,
                       const Context& context) {
  EditedFiles edited;
  for (const tree::FilePtr& file : files) edited.files.push_back({file});
  if (!step.changes_elf()) return edited;

  std::vector<Job> jobs;
  for (PlannedFile& planned : edited.files) {
    const tree::FilePtr& file = planned.file;
    edited.reach.names.push_back(file->name());
    if (!step.selects(file->name())) continue;
    Notes notes;
    elf::Changes changes = linkage_changes(step, *file, demand, context, notes);
    if (step.modify_vendor || context.catalogue.vendor(base_name(file->name())) == nullptr) {
      edited.reach.files.push_back(file);
      jobs.push_back({planned, std::move(changes), std::move(notes)});
    } else if (step.slims() || changes.linkage != file->facts()->linkage || !changes.unversioned.empty()) {
      edited.reach.spared.push_back(file);
    }
  }
  context.workers.for_each(jobs.size(), [&](std::size_t i) { run(jobs[i], step); });
  for (const Job& job : jobs) {
    extend(edited.notes, job.notes);
    for (const gpu::Arch& gpu : job.served) add_once(edited.reach.served, gpu);
  }
  return edited;
}

tree::FilePtr with_linkage(const tree::FilePtr& file, const elf::Changes& changes, Notes& notes) {
  const elf::Edited edited = within(file->name(), [&] { return elf::edit(file->content(), file->facts(), changes); });
  return edited.content.is(file->content()) ? file : with_edit(file, edited, notes);
}

}  // namespace wheelfix::plan
