// Assigns each dependency to the first class that matches, and finds the libraries to bundle on the build host.
// src/bundle/classify.cpp explains the order of the classes.
#pragma once

#include <set>

#include "bundle/external_wheels.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/resolve/load_models.hpp"

namespace wheelfix::bundle {

/// Checks that the names in each step without `--only` matched something. They refer to the wheel's own files, so they
/// can be checked before any library is searched for.
Findings require_unscoped_edits_match(const plan::EditSteps& steps, const std::vector<plan::MatchedNames>& own);

/// Applies the user's edits to the files that `bundle` adds. `--only` matches such a file by its name without the hash,
/// because the hash depends on the edits.
class BundledEdits {
 public:
  /// `directory` is where the libraries go, relative to site-packages.
  BundledEdits(const plan::EditSteps& steps, std::string directory, const plan::Context& context)
      : steps_(steps), directory_(std::move(directory)), context_(context), matched_(steps.size()) {}

  [[nodiscard]] std::string member_name(const std::string& library) const { return join_path(directory_, library); }

  /// Applies the edits whose `--only` selects a library that has just been found. They may change its dependencies, so
  /// they run before those are searched for.
  resolve::LibraryPtr with_scoped_edits(const resolve::LibraryPtr& library, const std::string& name);
  /// Applies the edits that affect every library, such as `--strip` and `--keep-arch`.
  std::vector<plan::PlannedFile> with_common_edits(std::vector<plan::PlannedFile> libraries);
  /// Returns the libraries' data files, except those for GPUs that `--keep-arch` drops.
  std::vector<plan::PlannedFile> wanted_data(const std::vector<plan::PlannedFile>& libraries,
                                             std::vector<plan::PlannedFile> data);

  /// Returns the findings of the edits. Throws if an `--only` glob, a name or a GPU matched neither the bundled files
  /// nor the wheel's `own`. Call this after all files are edited.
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
  [[nodiscard]] resolve::SearchPath environment_path() const override {
    return context_.system_libraries.environment_path();
  }

  /// Returns the library names that match `glob` under `--from` and LD_LIBRARY_PATH. If there are none, returns those
  /// in the wheel and in the `--link` targets.
  [[nodiscard]] Strings names_matching(const std::string& glob) const;
  /// Omits `plugin` from later searches.
  void skip(const std::string& plugin) { skipped_.insert(plugin); }
  [[nodiscard]] bool is_linked(const resolve::Library& library) const { return linked_.contains(&library); }

 private:
  /// Somewhere to search: a directory on the build host, a directory in a `--from` wheel, or all of such a wheel.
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

struct FoundLibraries {
  resolve::Graph graph;
  /// A synthetic top-level binary, loaded last, that represents the code that opens the `--include` libraries.
  resolve::LibraryPtr include_root;
  Findings findings;
};

/// Simulates loading the wheel, with `classifier` resolving each name. Skips a plugin that could not load, and throws
/// if any other required library is missing.
FoundLibraries find_libraries(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                              const Strings& include, Classifier& classifier, const Options& options);

}  // namespace wheelfix::bundle
