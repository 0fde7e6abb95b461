// Reports the outcome for each input of a command that writes files: warnings, changes, a summary and JSON.
#pragma once

#include <map>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/session.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::cli {

/// Prevents an output from overwriting another input, or another output of the same run.
class Outputs {
 public:
  /// Files named by options, such as `--from` and `--with`, are also protected.
  Outputs(const Strings& inputs, const Options& options);

  /// Returns the inputs, without any that is a second path to the same file.
  [[nodiscard]] const Strings& inputs() const { return inputs_; }
  /// Reserves `output` for the result of `input`, and throws on a conflict. Repeating a call is allowed.
  void claim(const std::string& output, const std::string& input);
  /// Reserves `output`, creates its directory, and returns the path to write, with symbolic links resolved.
  std::string prepare(const std::string& output, const std::string& input);

 private:
  Strings inputs_;
  // Both maps are keyed by real path.
  std::map<std::string, std::string> read_;     ///< each input's path as the user wrote it
  std::map<std::string, std::string> claimed_;  ///< the input that each output is made from
};

struct ReportLine {
  std::string text;
  bool is_prose = false;  ///< prose is wrapped on a terminal, unlike paths and table rows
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
  Json printed = Json::object();  ///< the values that `--print-*` requested
  // Command-specific results, as text and as JSON keys. A dry run prints the text instead of the list of changes.
  std::vector<ReportLine> report{};
  Json more = Json::object();

  /// Copies the changes, decisions and sizes from `plan`. `size` is the size of the input.
  void describe(const plan::Plan& plan, std::uint64_t size);
};

/// Returns the settings given by `-z` and SOURCE_DATE_EPOCH.
write::Settings write_settings(const Options& options);
/// Returns the configuration file's edits, followed by those of the command line.
plan::EditSteps edit_steps(const Options& options);

/// Runs `rewrite` on each input and reports its outcome. Returns the exit code.
int rewrite_each(Session& session, const Strings& inputs, const std::function<Outcome(const std::string&)>& rewrite);

}  // namespace wheelfix::cli
