// The user's edits, on the files that `bundle` brings in. `--only` knows such a file by the name that it would have
// without its hash, since the hash depends on the edits.
#pragma once

#include "wheelfix/plan/file_edits.hpp"

namespace wheelfix::bundle {

/// The names in a step without `--only` are about the wheel's own files, and can be judged before anything is sought.
Findings require_unscoped_edits_match(const plan::EditSteps& steps, const std::vector<plan::Encountered>& own);

class BundledEdits {
 public:
  /// `directory` is where the libraries go, relative to site-packages.
  BundledEdits(const plan::EditSteps& steps, std::string directory, const plan::Context& context)
      : steps_(steps), directory_(std::move(directory)), context_(context), met_(steps.size()) {}

  [[nodiscard]] std::string member_name(const std::string& library) const { return join_path(directory_, library); }

  /// A library that has just been found, with the edits whose `--only` names it. They may change what it needs, so
  /// they come before that is sought.
  resolve::LibraryPtr with_scoped_edits(const resolve::LibraryPtr& library, const std::string& name);
  /// The libraries with the edits that reach them all: `--strip`, `--keep-arch` and their like.
  std::vector<plan::PlannedFile> with_common_edits(std::vector<plan::PlannedFile> libraries);
  /// The libraries' data files, without those for other GPUs.
  std::vector<plan::PlannedFile> wanted_data(const std::vector<plan::PlannedFile>& libraries,
                                             std::vector<plan::PlannedFile> data);

  /// Once all are edited: refuses a scope, a name or a GPU that matched neither these files nor the wheel's `own`.
  /// Returns what there is to say of the edits.
  [[nodiscard]] Findings require_matches(const std::vector<plan::Encountered>& own) const;
  [[nodiscard]] const plan::Byproducts& byproducts() const { return byproducts_; }

 private:
  std::vector<plan::PlannedFile> apply(std::size_t step, const plan::Edits& edits,
                                       std::vector<plan::PlannedFile> files);

  const plan::EditSteps& steps_;
  std::string directory_;
  const plan::Context& context_;
  std::vector<plan::Encountered> met_;
  Findings findings_;
  plan::Byproducts byproducts_;
  std::map<tree::FilePtr, tree::FilePtr> edited_files_;
  std::map<resolve::LibraryPtr, resolve::LibraryPtr> edited_libraries_;
};

}  // namespace wheelfix::bundle
