// Gives the gate's findings to the distributions that they concern, with the weight that they have for whoever
// installs.
#pragma once

#include "doctor/remedies.hpp"

namespace wheelfix::doctor {

/// Whether anything is known to load the roots of a graph.
enum class Loaded : bool { perhaps, by_python };

class Weigher {
 public:
  /// With `wants_gpu`, a back end for GPUs is not optional.
  Weigher(const Remedies& remedies, bool wants_gpu)
      : remedies_(remedies), installation_(remedies.installation), wants_gpu_(wants_gpu) {}

  /// Each graph is shown first, with the findings of the load rules on it, and then each is added.
  void note_what_works(const resolve::Graph& graph, const Findings& findings, Loaded loaded);
  void add_loading(const resolve::Graph& graph, const Findings& findings, Loaded loaded);
  /// Those about one distribution. They come last, since what has been told as a failure is not told again.
  void add_distribution(const resolve::Distribution& distribution, const Findings& findings);

  /// By the name of the distribution.
  std::map<std::string, Findings> weighed;

 private:
  [[nodiscard]] bool is_imported(const std::string& distribution, const std::string& file);
  void add_for_load(const Finding& finding, const resolve::Load& load, Loaded loaded, bool is_essential);
  [[nodiscard]] std::vector<const resolve::Load*> one_for_each_distribution(
      const Finding& finding, const std::vector<const resolve::Load*>& loads);
  [[nodiscard]] bool is_for_gpus(const resolve::Load& load) const;
  [[nodiscard]] bool is_needed_for_gpu(const resolve::Library& root) const;
  void add_damage(const Finding& finding);
  [[nodiscard]] Severity weight_of(const Finding& finding, const resolve::Distribution& distribution);

  const Remedies& remedies_;
  const resolve::Installation& installation_;
  bool wants_gpu_;
  std::set<std::string> working_on_gpu_;
  std::map<std::string, const resolve::Library*> largest_for_gpus_;
  std::set<std::string> partly_working_;  ///< the distributions of which some root that Python loads does load
  std::map<std::string, std::map<std::string, std::string>> certain_imports_;
};

}  // namespace wheelfix::doctor
