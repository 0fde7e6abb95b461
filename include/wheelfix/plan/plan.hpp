// A plan describes the output: for each file, its source and the transforms applied to it. Plans are immutable. Each
// planning step reads the plan so far and returns a Revision, from which the next plan is made.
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

// The resources that every planning step may use.

struct Context {
  const gpu::Catalogue& catalogue;
  resolve::SystemLibraries& system_libraries;
  Workers& workers;
  /// Opens a wheel that an option names.
  std::function<tree::Tree(const std::string& path)> open_wheel{};
  Strings from{};  ///< the library locations given with `--from`
  gpu::FrameCache frames{};
};

enum class Transform : std::uint8_t {
  bundle,
  move,
  generate,
  rewrite,
  strip,
  prune,
  recompress,
  edit,
  relink,
  stub,
  copy
};
std::string_view name_of(Transform transform);

struct PlannedFile {
  tree::FilePtr file;  ///< has its final name and contents
  std::vector<Transform> transforms{};
  std::string source{};  ///< its origin; empty if that is the input file of the same name
};

/// How one dependency was handled, and why.
struct Decision {
  std::string library;
  resolve::DependencyKind kind;
  std::string reason;
  std::string source;  ///< the file to be bundled
  std::string place;   ///< its final path, if it is in a wheel
};

/// The by-products of stripping and pruning.
struct SlimmingOutputs {
  std::vector<tree::FilePtr> debug_files{};  ///< each is named by its output path
  std::set<gpu::Arch> archs{};               ///< the architectures that pruning removed from all files

  void add(const SlimmingOutputs& more);
};

struct Revision {
  std::vector<PlannedFile> put{};
  Strings dropped{};
  Findings findings{};
  std::vector<Decision> decisions{};
  SlimmingOutputs slimming_outputs{};
  std::string file_name{};  ///< a wheel's new file name, if it changes

  /// Adds or replaces a text file of `tree`, unless the file already has this text.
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
  /// Creates a plan that changes nothing.
  explicit Plan(const tree::Tree& input) : input_(input), result_(input) {}

  /// Returns this plan with `revision` applied. Throws if a new file's name is not valid in a wheel.
  [[nodiscard]] Plan revised(const Revision& revision) const;

  /// Returns this plan combined with `next`, whose input must be this plan's result.
  [[nodiscard]] Plan followed_by(const Plan& next) const;

  [[nodiscard]] const tree::Tree& input() const { return input_; }
  [[nodiscard]] const tree::Tree& result() const { return result_; }
  [[nodiscard]] const Findings& findings() const { return findings_; }
  [[nodiscard]] const std::vector<Decision>& decisions() const { return decisions_; }
  [[nodiscard]] const SlimmingOutputs& slimming_outputs() const { return slimming_outputs_; }
  [[nodiscard]] std::vector<Change> changes() const;
  /// Maps the name of each input file that has moved to its new name.
  [[nodiscard]] std::map<std::string, std::string> moves() const;
  /// Returns the name in the input of a file of the result. The two differ if the file has moved.
  [[nodiscard]] std::string name_in_input(const std::string& name) const;

 private:
  tree::Tree input_;
  tree::Tree result_;
  std::map<std::string, PlannedFile> touched_;
  Findings findings_;
  std::vector<Decision> decisions_;
  SlimmingOutputs slimming_outputs_;
};

}  // namespace wheelfix::plan
