// `[tool.wheelfix]` in pyproject.toml, or a file of its own. Its keys are the long flags.
#pragma once

#include <CLI/CLI.hpp>

#include "wheelfix/cli/options.hpp"

namespace wheelfix::cli {

/// Gives each flag of `command` that was not given the value that the configuration file has for it.
void apply_configuration(CLI::App& app, CLI::App& command, Options& options);

}  // namespace wheelfix::cli
