// What wheelfix has to say of its input. The gate, `doctor` and the edits all report in this one form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wheelfix/io/text.hpp"

namespace wheelfix {

/// docs/rules.md describes each. Their names are a promise to users.
enum class Rule : std::uint8_t {
  // Those of the gate, whose functions are in `check`.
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
  // Those that only an installed environment can break.
  interpreter,
  numpy_abi,
  sanitizer,
  import_order,
  compiler,
  // Those that only a change can break.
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
/// "static-tls".
std::string_view name_of(Rule rule);
std::optional<Rule> rule_named(std::string_view name);
Strings rule_names();

enum class Severity : std::uint8_t {
  note,     ///< advice, on which nothing fails
  warning,  ///< it fails somewhere, or cannot be settled
  error,    ///< it would fail
};
std::string_view name_of(Severity severity);

/// A place in the graph that was judged, by its indexes there.
struct Occurrence {
  std::size_t load = 0;
  std::size_t node = 0;
  std::optional<std::size_t> edge{};  ///< if the fault lies in where one of the node's needs leads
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
  /// All of them in one line, for JSON.
  [[nodiscard]] std::string text() const { return join(actions, "; "); }
  auto operator<=>(const Hints&) const = default;

  Strings actions;
};

struct Finding {
  Rule rule;
  Severity severity;
  std::string file;  ///< empty if it is about no one file
  std::string message;
  Hints hints{};
  /// What it is about, besides its file: libraries, symbols, tags, GPUs. A baseline knows a finding by these.
  Strings subjects{};
  /// Findings of one rule and cause have one remedy, and are told together. If it is empty, the message stands for it.
  std::string cause{};
  std::string library{};  ///< the other file that it concerns, if any
  Strings symbols{};      ///< all of them, where the message may list only some
  std::string kind{};     ///< the subject that `of_kind` added, if any
  Strings notes{};        ///< the reasons, each printed on a line of its own
  std::optional<Occurrence> at{};
  /// The file fails as Python would load it, and may be meant for a program, or a machine, on which it works.
  bool depends_on_use = false;
  /// The user need not act on it, so text output shows it only with `-v`.
  bool is_verbose = false;

  Finding& with_note(std::string reason);
  Finding& only_if_verbose();
  Finding& about(const Strings& more);
  /// Adds a fixed word as a subject, for a finding that has no name to be known by. Baselines store that word, so it
  /// must never change.
  Finding& of_kind(const std::string& word);
  Finding& about_symbols(const Strings& names);
  [[nodiscard]] const std::string& cause_or_message() const { return cause.empty() ? message : cause; }
  bool operator==(const Finding&) const = default;
};
using Findings = std::vector<Finding>;

/// For a step that has no file to name, or leaves that to its caller.
Finding warning(Rule rule, std::string message, Hints hints = {});
Finding note(Rule rule, std::string message, Hints hints = {});
/// Adds `more` to `findings`, as being about this file.
void add_for_file(Findings& findings, const std::string& file, const Findings& more);

}  // namespace wheelfix
