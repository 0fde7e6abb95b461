// What is to be written: for each output file, its source and the transforms on it. A plan is a value. Each step of
// planning reads the plan so far and returns a Revision, from which the next plan is made.
#pragma once

#include <map>
#include <set>

#include "wheelfix/check/check.hpp"
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/system_libraries.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::plan {

// What every step of planning may consult.

struct Context {
  const gpu::Catalogue& catalogue;
  resolve::SystemLibraries& host;
  Workers& workers;
  /// Opens a wheel that an option names.
  std::function<tree::Tree(const std::string& path)> open_wheel{};
  Strings from{};  ///< where the user said that libraries are
  gpu::FrameCache frames{};
};

enum class Transform : std::uint8_t { bundle, move, generate, rewrite, strip, prune, recompress, edit, relink, stub };
std::string_view name_of(Transform transform);

struct PlannedFile {
  tree::FilePtr file;  ///< under its final name, with its final bytes
  std::vector<Transform> transforms{};
  std::string source{};  ///< where it comes from, unless that is the file of its own name
};

/// What became of one dependency, and why.
struct Decision {
  std::string library;
  resolve::DependencyKind kind;
  std::string reason;
  std::string source;  ///< the file to be bundled
  std::string place;   ///< where it will lie, if in any wheel
};

/// What making files smaller leaves over.
struct SlimmingOutputs {
  std::vector<tree::FilePtr> debug_files{};  ///< named by the paths that they are to be written to
  std::set<gpu::Arch> archs{};               ///< that the pruned files had code for, and no longer have

  void add(const SlimmingOutputs& more);
};

struct Revision {
  std::vector<PlannedFile> put{};
  Strings dropped{};
  Findings findings{};
  std::vector<Decision> decisions{};
  SlimmingOutputs slimming_outputs{};

  /// Adds or replaces a text file of `tree`, unless that has this text already.
  void put_text(const tree::Tree& tree, const std::string& name, const std::string& text);
};

/// How a file of the result differs from the input.
struct Change {
  enum class Action : std::uint8_t { add, patch, drop };
  Action action;
  std::string name;
  std::vector<Transform> transforms{};
  std::string source{};
};
std::string_view name_of(Change::Action action);

class Plan {
 public:
  /// The plan that changes nothing.
  explicit Plan(const tree::Tree& input) : input_(input), result_(input) {}

  /// Refuses a file whose name a wheel cannot have.
  [[nodiscard]] Plan revised(const Revision& revision) const;

  /// This plan, and then one whose input is this one's result.
  [[nodiscard]] Plan followed_by(const Plan& next) const;

  [[nodiscard]] const tree::Tree& input() const { return input_; }
  [[nodiscard]] const tree::Tree& result() const { return result_; }
  [[nodiscard]] const Findings& findings() const { return findings_; }
  [[nodiscard]] const std::vector<Decision>& decisions() const { return decisions_; }
  [[nodiscard]] const SlimmingOutputs& slimming_outputs() const { return slimming_outputs_; }
  [[nodiscard]] std::vector<Change> changes() const;

 private:
  tree::Tree input_;
  tree::Tree result_;
  std::map<std::string, PlannedFile> touched_;
  Findings findings_;
  std::vector<Decision> decisions_;
  SlimmingOutputs slimming_outputs_;
};

}  // namespace wheelfix::plan
