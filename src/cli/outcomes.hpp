// What `edit` and `bundle` tell of each input: warnings, the changes, a summary, and JSON.
#pragma once

#include <map>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/session.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::cli {

// No result of a run may replace one of its other inputs, or another of its results.

class Outputs {
 public:
  /// The files that the options name count as inputs too.
  Outputs(const Strings& inputs, const Options& options);

  /// Without those that are another path to an earlier one.
  [[nodiscard]] const Strings& inputs() const { return inputs_; }
  /// Throws unless `input`'s result may go to `output`. It may be asked again for the same pair.
  void claim(const std::string& output, const std::string& input);
  /// Claims it, makes its directory, and returns the path to write, which is behind any symbolic link.
  std::string prepare(const std::string& output, const std::string& input);

 private:
  Strings inputs_;
  // Both are by real path.
  std::map<std::string, std::string> read_;     ///< the name that each input was given by
  std::map<std::string, std::string> claimed_;  ///< the input whose result goes there
};

struct Outcome {
  std::string output{};  ///< empty if the command only prints
  std::vector<plan::Change> changes{};
  std::vector<plan::Decision> decisions{};
  Strings dropped_archs{};
  std::size_t debug_files = 0;
  std::uint64_t size_before = 0;
  std::optional<std::uint64_t> written{};  ///< the output's size
  std::uint64_t installed_before = 0;
  std::uint64_t installed = 0;
  Json printed = Json::object();  ///< by `--print-*`
  // What a command has to tell of its own: as lines, which a dry run prints in place of the changes, and as JSON keys.
  Strings report{};
  Json more = Json::object();

  /// Takes in all that a plan tells. `size` is the input's.
  void describe(const plan::Plan& plan, std::uint64_t size);
};

/// From `-z` and SOURCE_DATE_EPOCH.
write::Settings write_settings(const Options& options);
/// The configuration's, and then the command line's.
plan::EditSteps edit_steps(const Options& options);

/// Runs `rewrite` on each input and reports its outcome. Returns the exit code.
int rewrite_each(Session& session, const Strings& inputs, const std::function<Outcome(const std::string&)>& rewrite);

}  // namespace wheelfix::cli
