// The questions that the guard asks. Each gives an error for a harm that is sure, and a warning for one that is not.
#pragma once

#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/resolve/load_models.hpp"

namespace wheelfix::plan {

/// A tree, with what its requirements promise.
struct State {
  State(const tree::Tree& tree, const resolve::ExternalLibraries& external,
        const resolve::SystemLibraries& system_libraries, const Context& context);

  resolve::Installation installation;
  /// What the loader does with it: on a clean machine, or if it lies on this one, there.
  Lazy<std::shared_ptr<resolve::Graph>> loaded;
  /// The file that each name most likely means, even one that only the build machine has. That shows what is used.
  Lazy<std::shared_ptr<resolve::Graph>> best_guess;
};

struct TreeChange {
  const State& before;
  const State& after;
  const EditSteps& steps;
  Purpose purpose;
  const Context& context;

  [[nodiscard]] const tree::Tree& input() const { return before.installation.tree(); }
  [[nodiscard]] const tree::Tree& result() const { return after.installation.tree(); }
};

/// Does anything refer to a file or a requirement that is gone?
Findings find_broken_references(const TreeChange& change);

/// Did a file take a symbol from a library that it no longer lists?
Findings find_lost_symbols(const TreeChange& change);
/// Has a file lost a symbol by which Python finds it, or gained one that it must find outside these libraries?
Findings find_changed_interface(const tree::File& before, const tree::File& after, const std::set<std::string>& inside);

/// Does a file need more of a library than its new stub can give?
Findings find_stub_regressions(const TreeChange& change);

/// Does a name that led to a library lead to another, or to none?
Findings find_lost_providers(const TreeChange& change);
/// Does a rule of the gate have a new error?
Findings find_new_errors(const TreeChange& change);

/// Would a variant's claim be false, or a GPU that is sent to it lose code?
Findings find_variant_regressions(const Plan& plan, const EditSteps& steps, const Context& context);

/// An error in a sentence that names its file.
Finding regression(Rule rule, const std::string& file, const std::string& message,
                   const Hints& hint = "pass `--force` if this is meant");

}  // namespace wheelfix::plan
