// The flags, declared once for the command line and the configuration file alike.
#pragma once

#include <CLI/CLI.hpp>

#include "wheelfix/cli/options.hpp"

namespace wheelfix::cli {

void add_edit_flags(CLI::App& app, plan::Edits& edits);
void add_commands(CLI::App& app, Options& options);
/// The command of a subcommand that `add_commands` made.
Command command_of(const CLI::App& subcommand);

/// Gives each flag of `command` that was not given the value that the configuration file has for it.
void apply_configuration(CLI::App& app, CLI::App& command, Options& options);

}  // namespace wheelfix::cli
