// What `edit` and `slim` share: each input is read, planned for and written, in a transaction of its own.
#pragma once

#include "wheelfix/cli/outcomes.hpp"
#include "wheelfix/tree/read_directory.hpp"

namespace wheelfix::cli {

struct Editing {
  plan::EditSteps steps;
  /// It may add to the outcome what a plan does not tell.
  std::function<plan::Plan(const tree::Tree&, Outcome&)> plan;
  tree::Bytecode bytecode = tree::Bytecode::skip;
};

/// Returns the exit code.
int edit_inputs(Session& session, const Editing& editing);

}  // namespace wheelfix::cli
