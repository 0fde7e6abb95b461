// Diagnostics about an input. `check`, `doctor` and the edits all report them in this one form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wheelfix/io/text.hpp"

namespace wheelfix {

/// docs/rules.md describes each rule. Rule names are a stable interface.
enum class Rule : std::uint8_t {
  // Rules of `wheelfix check`, implemented in the `check` module.
  archive,
  record,
  metadata,
  tag,
  module,
  abi3,
  symlink,
  unresolved,
  symbol,
  elf,
  execstack,
  static_tls,
  driver,
  companion,
  cuda_version,
  gpu_arch,
  driver_version,
  size,
  requirement,
  torch_abi,
  page_size,
  cxx_runtime,
  fast_math,
  executable,
  rpath,
  unused,
  host,
  duplicate,
  libpython,
  debug_info,
  licence,
  dlopen,
  stub,
  variant,
  contents,
  // Rules that apply only to an installed environment.
  interpreter,
  numpy_abi,
  sanitizer,
  import_order,
  compiler,
  python_import,
  // Rules that apply only to commands that change files.
  supplier,
  reference,
  unmatched,
  vendor,
  device_code,
  layout,
  hard_link,
  cache,
  dropped,
  caution,
  preload,
};
/// Returns the name that users see, such as "static-tls".
std::string_view name_of(Rule rule);
std::optional<Rule> rule_named(std::string_view name);
Strings rule_names();

enum class Severity : std::uint8_t {
  note,     ///< advice only; never causes a failure
  warning,  ///< the input fails on some systems, or the check was inconclusive
  error,    ///< the input would fail
};
std::string_view name_of(Severity severity);

/// The location of a finding, as indexes into the dependency graph that was checked.
struct Occurrence {
  std::size_t load = 0;
  std::size_t node = 0;
  std::optional<std::size_t> edge{};  ///< set if the problem is in how one of the node's dependencies resolves
  bool operator==(const Occurrence&) const = default;
};

/// What the user can do about a problem. Each is one action, and is printed on a `hint:` line of its own.
struct Hints {
  Hints() = default;
  // NOLINTBEGIN(*-explicit-*): most findings have one hint, which is written as a plain string
  Hints(std::string action) { add(std::move(action)); }
  Hints(const char* action) { add(action); }
  // NOLINTEND(*-explicit-*)
  Hints(std::initializer_list<std::string> alternatives) {
    for (const std::string& action : alternatives) add(action);
  }

  /// Ignores an empty string.
  void add(std::string action) {
    if (!action.empty()) actions.push_back(std::move(action));
  }
  [[nodiscard]] bool empty() const { return actions.empty(); }
  /// Returns all the hints on one line, for JSON output.
  [[nodiscard]] std::string text() const { return join(actions, "; "); }
  auto operator<=>(const Hints&) const = default;

  Strings actions;
};

struct Finding {
  Rule rule;
  Severity severity;
  std::string file;  ///< empty if the finding is not about a single file
  std::string message;
  Hints hints{};
  /// The libraries, symbols, tags or GPUs that the finding is about. Baselines identify a finding by these.
  Strings subjects{};
  /// The grouping key. Findings with the same rule, severity and cause have the same fix, and are printed as one group.
  /// If the cause is empty, the message is used instead.
  std::string cause{};
  std::string library{};  ///< the other file involved, if any
  Strings symbols{};      ///< every symbol involved; the message may list only some
  std::string kind{};     ///< the subject that `of_kind` added, if any
  Strings notes{};        ///< the reasons, each printed on a line of its own
  std::optional<Occurrence> at{};
  /// True if the file fails when Python loads it, but may be intended for an executable or a system where it works.
  bool depends_on_use = false;
  /// True if the user need not act on the finding, so that text output shows it only with `-v`.
  bool is_verbose = false;

  Finding& with_note(std::string reason);
  Finding& only_if_verbose();
  Finding& about(const Strings& more);
  /// Adds a fixed word as a subject, for a finding that has no name to identify it. Baselines store the word, so it
  /// must never change.
  Finding& of_kind(const std::string& word);
  Finding& about_symbols(const Strings& names);
  [[nodiscard]] const std::string& cause_or_message() const { return cause.empty() ? message : cause; }
  bool operator==(const Finding&) const = default;
};
using Findings = std::vector<Finding>;

/// These create a finding with no file. The caller can set one with `add_for_file`.
Finding warning(Rule rule, std::string message, Hints hints = {});
Finding note(Rule rule, std::string message, Hints hints = {});
/// Appends `more` to `findings`, setting the file of each to `file`.
void add_for_file(Findings& findings, const std::string& file, const Findings& more);

}  // namespace wheelfix
