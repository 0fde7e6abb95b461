// Runs the recorded command, and watches every program that it starts.
#pragma once

#include "wheelfix/io/text.hpp"

namespace wheelfix::record {

struct CommandResult {
  int status = 0;                   ///< the exit status, as a shell would report it
  bool stopped_on_request = false;  ///< the command was ended by a signal that was sent to wheelfix
  bool was_traced = false;          ///< false if the system did not allow ptrace
  std::string unaudited_program{};  ///< the first program that was started without the audit module

  [[nodiscard]] bool succeeded() const { return status == 0 || stopped_on_request; }
};

/// Runs `command` with the audit module at `module`. If it succeeds, this also waits for all of its descendants, and
/// throws if they do not exit soon.
CommandResult run_audited(const Strings& command, const std::string& module);

}  // namespace wheelfix::record
