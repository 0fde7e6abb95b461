#include "wheelfix/bundle/bundled_edits.hpp"

#include <set>

#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/guard.hpp"

namespace wheelfix::bundle {
namespace {

std::vector<tree::FilePtr> files_of(const std::vector<plan::PlannedFile>& planned) {
  std::vector<tree::FilePtr> files;
  for (const plan::PlannedFile& it : planned) files.push_back(it.file);
  return files;
}

}  // namespace

Findings require_unscoped_edits_match(const plan::EditSteps& steps, const std::vector<plan::Encountered>& own) {
  Findings findings;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].only.empty()) require_names_match(steps[i], own[i], findings);
  }
  return findings;
}

std::vector<plan::PlannedFile> BundledEdits::apply(std::size_t step, const plan::Edits& edits,
                                                   std::vector<plan::PlannedFile> files) {
  const plan::EditedFiles edited =
      plan::edit_files(files_of(files), tree::Tree(), edits, plan::Demand::where_it_suits, context_);
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i].file = edited.files[i].file;
    extend(files[i].transforms, edited.files[i].transforms);
  }
  met_[step].add(edited.met);
  extend(findings_, edited.findings);
  byproducts_.add(edited.byproducts);
  return files;
}

resolve::LibraryPtr BundledEdits::with_scoped_edits(const resolve::LibraryPtr& library, const std::string& name) {
  tree::FilePtr& file = edited_files_[library->file];
  if (!file) {
    std::vector<plan::PlannedFile> planned{{library->file->renamed(member_name(name))}};
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].only.empty()) continue;
      const tree::FilePtr before = planned[0].file;
      planned = apply(i, steps_[i].without_slimming(), planned);
      extend(findings_, plan::guard_alone(before, planned[0].file, steps_[i]));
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

std::vector<plan::PlannedFile> BundledEdits::with_common_edits(std::vector<plan::PlannedFile> libraries) {
  for (std::size_t i = 0; i < steps_.size(); ++i) libraries = apply(i, steps_[i].for_every_library(), libraries);
  return libraries;
}

std::vector<plan::PlannedFile> BundledEdits::wanted_data(const std::vector<plan::PlannedFile>& libraries,
                                                         std::vector<plan::PlannedFile> data) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    std::vector<tree::FilePtr> files = files_of(libraries);
    extend(files, files_of(data));
    for (const plan::PlannedFile& it : data) met_[i].names.push_back(it.file->name());
    const plan::UnwantedData unwanted = data_for_other_gpus(files, steps_[i], context_.catalogue);
    extend(met_[i].served, unwanted.served);
    const std::set<std::string> names(unwanted.names.begin(), unwanted.names.end());
    std::erase_if(data, [&](const plan::PlannedFile& it) { return names.contains(it.file->name()); });
  }
  return data;
}

Findings BundledEdits::require_matches(const std::vector<plan::Encountered>& own) const {
  Findings findings = findings_;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    // That a bundled vendor file stays as it is goes without saying, unless it was named.
    if (!steps_[i].only.empty() && !met_[i].spared.empty()) findings.push_back(note_of_spared(met_[i]));
    plan::Encountered met = own[i];
    met.add(met_[i]);
    if (!steps_[i].only.empty()) require_names_match(steps_[i], met, findings);
    require_served(steps_[i], met, findings);
  }
  return findings;
}

}  // namespace wheelfix::bundle
