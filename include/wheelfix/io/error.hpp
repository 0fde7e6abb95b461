// The exception type that wheelfix throws for all failures.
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

  /// Returns a copy whose message starts with `place`, usually a file name.
  [[nodiscard]] Error in(std::string_view place) const;
  /// Returns a copy with one more reason, which is printed on a `note:` line.
  [[nodiscard]] Error with_note(std::string line) const;
  /// Returns a copy whose hints are replaced by `hints`.
  [[nodiscard]] Error with_hint(Hints hints) const;

  /// Returns a copy that carries the findings that caused the error. The message must describe the first of them.
  [[nodiscard]] Error with_findings(Findings findings) const;

  [[nodiscard]] const Findings& findings() const { return findings_; }
  /// The message and its notes, for output that has room for only one string.
  [[nodiscard]] std::string full_text() const;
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

/// Returns the error for a failed self-check, which means a bug in wheelfix rather than a bad input.
Error internal_error(std::string_view what);

/// Returns the error "cannot ACTION `PATH`: CAUSE", where the cause comes from errno.
Error system_failure(std::string_view action, std::string_view path);

/// Runs `step`, and prefixes the message of any Error that it throws with `place`.
template <typename Step>
auto with_context(std::string_view place, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw error.in(place);
  }
}

}  // namespace wheelfix
