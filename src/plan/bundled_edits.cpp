#include "wheelfix/plan/bundled_edits.hpp"

#include <set>

#include "wheelfix/plan/members.hpp"
#include "wheelfix/plan/renaming_guard.hpp"

namespace wheelfix::plan {
namespace {

std::vector<tree::FilePtr> files_of(const std::vector<PlannedFile>& planned) {
  std::vector<tree::FilePtr> files;
  for (const PlannedFile& it : planned) files.push_back(it.file);
  return files;
}

}  // namespace

Notes require_unscoped_edits_match(const EditSteps& steps, const std::vector<Reach>& own) {
  Notes notes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].only.empty()) require_names_match(steps[i], own[i], notes);
  }
  return notes;
}

std::vector<PlannedFile> BundledEdits::apply(std::size_t step, const Edits& edits, std::vector<PlannedFile> files) {
  const EditedFiles edited = edit_files(files_of(files), edits, Demand::where_it_suits, context_);
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i].file = edited.files[i].file;
    extend(files[i].transforms, edited.files[i].transforms);
  }
  reach_[step].add(edited.reach);
  extend(notes_, edited.notes);
  offcuts_.add(edited.offcuts);
  return files;
}

resolve::LibraryPtr BundledEdits::with_scoped_edits(const resolve::LibraryPtr& library, const std::string& name) {
  tree::FilePtr& file = edited_files_[library->file];
  if (!file) {
    std::vector<PlannedFile> planned{{library->file->renamed(member_name(name))}};
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].only.empty()) continue;
      require_safe_renaming(files_of(planned), steps_[i]);
      planned = apply(i, steps_[i].without_slimming(), planned);
    }
    file = planned[0].transforms.empty() ? library->file : planned[0].file;
  }
  if (file == library->file) return library;
  resolve::LibraryPtr& edited = edited_libraries_[library];
  if (!edited) {
    resolve::Library copy = *library;
    copy.file = file;
    edited = std::make_shared<resolve::Library>(std::move(copy));
  }
  return edited;
}

std::vector<PlannedFile> BundledEdits::with_common_edits(std::vector<PlannedFile> libraries) {
  for (std::size_t i = 0; i < steps_.size(); ++i) libraries = apply(i, steps_[i].for_every_library(), libraries);
  return libraries;
}

std::vector<PlannedFile> BundledEdits::wanted_data(const std::vector<PlannedFile>& libraries,
                                                   std::vector<PlannedFile> data) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    std::vector<tree::FilePtr> files = files_of(libraries);
    extend(files, files_of(data));
    for (const PlannedFile& it : data) reach_[i].names.push_back(it.file->name());
    const UnwantedData unwanted = data_for_other_gpus(files, steps_[i], context_.catalogue);
    extend(reach_[i].served, unwanted.served);
    const std::set<std::string> names(unwanted.names.begin(), unwanted.names.end());
    std::erase_if(data, [&](const PlannedFile& it) { return names.contains(it.file->name()); });
  }
  return data;
}

Notes BundledEdits::require_matches(const std::vector<Reach>& own) const {
  Notes notes = notes_;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    // That a bundled vendor file stays as it is goes without saying, unless it was named.
    if (!steps_[i].only.empty() && !reach_[i].spared.empty()) notes.push_back(note_of_spared(reach_[i]));
    Reach reach = own[i];
    reach.add(reach_[i]);
    if (!steps_[i].only.empty()) require_names_match(steps_[i], reach, notes);
    require_served(steps_[i], reach, notes);
  }
  return notes;
}

}  // namespace wheelfix::plan
