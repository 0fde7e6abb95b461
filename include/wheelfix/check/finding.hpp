// What a rule reports.
#pragma once

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::check {

enum class Severity : std::uint8_t {
  note,     ///< advice, on which nothing fails
  warning,  ///< it fails somewhere, or cannot be settled
  error,    ///< it would fail
};
std::string_view name_of(Severity severity);

struct Finding {
  std::string rule;
  Severity severity;
  std::string file;
  std::string message;
  std::string hint;
  /// What it is about, such as the name of a missing library. Findings of one rule and cause have one remedy.
  std::string cause{};
  std::string library{};  ///< the other file that it concerns, if any
  Strings symbols{};      ///< all of them, where the message may list only some
  /// Whether `bundle` refuses. It only warns of what lies in the input, and works on some machines.
  bool stops_bundle = false;
};
using Findings = std::vector<Finding>;

/// A message with its C++ names as in source code.
std::string for_people(const std::string& message);

/// For commands that do not judge, but come upon findings. Notes are left out, and one cause is told once.
Notes as_warnings(const Findings& findings);

}  // namespace wheelfix::check
