// The parts of the safety check. Each reports a certain regression as an error, and a possible one as a warning.
#pragma once

#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/resolve/load_models.hpp"

namespace wheelfix::plan {

/// A tree before or after the edits, with the libraries that its requirements are expected to provide.
struct State {
  State(const tree::Tree& tree, const resolve::ExternalLibraries& external,
        const resolve::SystemLibraries& system_libraries, const Context& context);

  resolve::Installation installation;
  /// How ld.so loads the tree: on this system if the tree is on disk, or else with only the policy's libraries.
  Lazy<std::shared_ptr<resolve::Graph>> loaded;
  /// Resolves each name to its most likely file, even one on the build host only, to show which symbols are used.
  Lazy<std::shared_ptr<resolve::Graph>> best_guess;
};

/// A wheel as it loads on a system that has only the policy's libraries, for running the rules of `check` on it.
class WheelState {
 public:
  WheelState(const tree::Tree& wheel, const Context& context);

  [[nodiscard]] const resolve::Graph& graph() const { return *state_.loaded.get(); }
  /// Runs the rules that compare the wheel's files with its tags and metadata.
  [[nodiscard]] Findings check_distribution() const;
  /// Runs the rules on what installers and PyPI reject.
  [[nodiscard]] Findings check_installing() const;

 private:
  [[nodiscard]] check::CheckContext check_context() const;

  const Context& context_;
  check::Options options_;
  resolve::ExternalLibraries external_;
  State state_;
};

struct TreeChange {
  const Plan& plan;
  const State& before;
  const State& after;
  const EditSteps& steps;
  Purpose purpose;
  const Context& context;
  std::map<std::string, std::string> moves = plan.moves();

  /// Returns the new name of an input file that the plan moves, or "".
  [[nodiscard]] std::string moved_to(const std::string& name) const {
    return moves.contains(name) ? moves.at(name) : "";
  }
  [[nodiscard]] const tree::Tree& input() const { return before.installation.tree(); }
  [[nodiscard]] const tree::Tree& result() const { return after.installation.tree(); }
};

/// Finds references to removed files and removed requirements.
Findings find_broken_references(const TreeChange& change);

/// Finds symbols that a file imports from a library whose DT_NEEDED entry was removed.
Findings find_lost_symbols(const TreeChange& change);
/// Reports a lost `PyInit_` function, and any new versioned import from a library that is not among `inside`.
Findings find_changed_interface(const tree::File& before, const tree::File& after, const std::set<std::string>& inside);

/// Finds files that need more from a library than its new stub provides.
Findings find_stub_regressions(const TreeChange& change);

/// Finds dependencies that now resolve to a different library, or to none.
Findings find_lost_providers(const TreeChange& change);
/// Finds the errors that `wheelfix check` reports for the result but not for the input.
Findings find_new_errors(const TreeChange& change);

/// Finds a variant's properties that would no longer hold, and GPUs that select the variant but would lose code.
Findings find_variant_regressions(const Plan& plan, const Context& context);

/// Returns an error about a wheel variant.
Finding variant_regression(const std::string& message, const std::string& subject);

/// Throws if any of the regressions is an error, unless `force` is set. Otherwise returns them as warnings.
Findings enforce(Findings regressions, bool force);

constexpr const char* kForceHint = "pass `--force` to apply the edit anyway";

/// Returns an error about `file`. The message should name the file, since it may become the text of an `Error`. It
/// should also say what the edit would do, and not that it cannot be done, since `--force` makes it a warning.
Finding regression(Rule rule, const std::string& file, const std::string& message, const Hints& hints = kForceHint);
/// Returns the hints for a removed library that a file still depends on under the name `needed`.
Hints hints_for_removed_dependency(const std::string& needed);

}  // namespace wheelfix::plan
