// What `edit` and `bundle` tell of each input: warnings, the changes, a summary, and JSON.
#pragma once

#include "wheelfix/cli/json.hpp"
#include "wheelfix/cli/session.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::cli {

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
