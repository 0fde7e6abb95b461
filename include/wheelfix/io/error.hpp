// The one exception type.
#pragma once

#include <fmt/format.h>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "wheelfix/io/finding.hpp"

namespace wheelfix {

/// Why a command failed. The values are the exit codes.
enum class Failure : std::uint8_t { refused = 1, usage = 2, damaged = 3 };

class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message) : std::runtime_error(message), failure_(failure) {}

  /// The same error, saying in which file it happened.
  [[nodiscard]] Error in(std::string_view place) const;
  /// Adds a reason, which is printed on a `note:` line.
  [[nodiscard]] Error with_note(std::string line) const;
  /// Replaces the hints.
  [[nodiscard]] Error with_hint(Hints hints) const;

  /// The same error, as the outcome of these findings, of which the first is the one that it tells.
  [[nodiscard]] Error with_findings(Findings findings) const;

  [[nodiscard]] const Findings& findings() const { return findings_; }
  [[nodiscard]] Failure failure() const { return failure_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] const Hints& hints() const { return hints_; }

 private:
  Failure failure_;
  std::vector<std::string> notes_;
  Hints hints_;
  Findings findings_;
};

template <typename... Args>
Error refusal_error(fmt::format_string<Args...> text, Args&&... args) {
  return {Failure::refused, fmt::format(text, std::forward<Args>(args)...)};
}

template <typename... Args>
Error usage_error(fmt::format_string<Args...> text, Args&&... args) {
  return {Failure::usage, fmt::format(text, std::forward<Args>(args)...)};
}

template <typename... Args>
Error input_error(fmt::format_string<Args...> text, Args&&... args) {
  return {Failure::damaged, fmt::format(text, std::forward<Args>(args)...)};
}

/// A check of our own work has failed. That is a fault in wheelfix, and not in the input.
Error internal_fault(std::string_view what);

/// "cannot ACTION `PATH`", with the cause that errno holds.
Error system_failure(std::string_view action, std::string_view path);

/// Runs `step`, and names `place` in any error that it throws.
template <typename Step>
auto with_context(std::string_view place, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw error.in(place);
  }
}

}  // namespace wheelfix
