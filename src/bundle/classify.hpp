// Puts each dependency in the first class that fits, and finds on this machine those that are to be bundled.
// src/bundle/classify.cpp explains the order.
#pragma once

#include <set>

#include "bundle/external_wheels.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/resolve/load_models.hpp"

namespace wheelfix::bundle {

// The user's edits, on the files that `bundle` brings in. `--only` knows such a file by the name that it would have
// without its hash, since the hash depends on the edits.

/// The names in a step without `--only` are about the wheel's own files, and can be judged before anything is sought.
Findings require_unscoped_edits_match(const plan::EditSteps& steps, const std::vector<plan::MatchedNames>& own);

class BundledEdits {
 public:
  /// `directory` is where the libraries go, relative to site-packages.
  BundledEdits(const plan::EditSteps& steps, std::string directory, const plan::Context& context)
      : steps_(steps), directory_(std::move(directory)), context_(context), matched_(steps.size()) {}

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
  [[nodiscard]] Findings require_matches(const std::vector<plan::MatchedNames>& own) const;
  [[nodiscard]] const plan::SlimmingOutputs& slimming_outputs() const { return slimming_outputs_; }

 private:
  std::vector<plan::PlannedFile> apply(std::size_t step, const plan::Edits& edits,
                                       std::vector<plan::PlannedFile> files);

  const plan::EditSteps& steps_;
  std::string directory_;
  const plan::Context& context_;
  std::vector<plan::MatchedNames> matched_;
  Findings findings_;
  plan::SlimmingOutputs slimming_outputs_;
  std::map<tree::FilePtr, tree::FilePtr> edited_files_;
  std::map<resolve::LibraryPtr, resolve::LibraryPtr> edited_libraries_;
};

class Classifier : public resolve::Finder {
 public:
  Classifier(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
             const ExternalWheels& external_wheels, BundledEdits& edits, const Options& options,
             const plan::Context& context);

  resolve::Resolution find(const resolve::Request& request) override;
  Strings candidates(const resolve::Request& pattern) override;
  void expect(const Strings& names) override;
  [[nodiscard]] resolve::SearchPath environment_path() const override { return context_.host.environment_path(); }

  /// The names under `--from` and the environment's search path that match a glob; failing that, those in
  /// the wheel and in what `--link` names.
  [[nodiscard]] Strings names_matching(const std::string& glob) const;
  /// Has a plugin left out from now on.
  void skip(const std::string& plugin) { skipped_.insert(plugin); }
  [[nodiscard]] bool is_linked(const resolve::Library& library) const { return linked_.contains(&library); }

 private:
  /// A directory of this machine, or of a `--from` wheel; or all of such a wheel.
  struct SearchSource {
    std::string directory;
    std::shared_ptr<const resolve::Installation> wheel;
    resolve::Reason reason;
  };

  [[nodiscard]] std::vector<SearchSource> sources_for(const resolve::Request& request) const;
  [[nodiscard]] static Strings paths_matching(const SearchSource& source, const std::string& glob);
  resolve::LibraryPtr open(const SearchSource& source, const std::string& path, Strings& tried);
  resolve::LibraryPtr find_at(const SearchSource& source, const std::string& name, Strings& tried);
  [[nodiscard]] std::optional<resolve::Resolution> find_in_wheel(const resolve::Request& request) const;
  resolve::Resolution link(const resolve::LibraryPtr& library);
  resolve::Resolution find_to_bundle(const resolve::Request& request);

  const resolve::Installation& wheel_;
  const resolve::ExternalLibraries& external_libraries_;
  const ExternalWheels& external_wheels_;
  BundledEdits& edits_;
  const Options& options_;
  const plan::Context& context_;
  std::vector<SearchSource> from_;
  std::set<const resolve::Library*> linked_;
  std::set<std::string> skipped_;
};

// Loads the wheel with the Classifier as its finder, until everything that is required has been found.

struct FoundLibraries {
  resolve::Graph graph;
  /// The root of the last load. It stands for the code that opens what `--include` names.
  resolve::LibraryPtr include_root;
  Findings findings;
};

/// Leaves out a plugin that could not load, and throws if anything else that is required is missing.
FoundLibraries find_libraries(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                              const Strings& include, Classifier& classifier, const Options& options);

}  // namespace wheelfix::bundle
