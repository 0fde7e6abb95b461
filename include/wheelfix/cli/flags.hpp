// The flags, declared once for the command line and the configuration file alike.
#pragma once

#include <CLI/CLI.hpp>

#include "wheelfix/cli/options.hpp"

namespace wheelfix::cli {

void add_edit_flags(CLI::App& app, plan::Edits& edits);
void add_shared_flags(CLI::App& app, Options& options, const Strings& formats);

void add_flags_of_edit(CLI::App& app, Options& options);
void add_flags_of_bundle(CLI::App& app, Options& options);
void add_flags_of_check(CLI::App& app, Options& options);
void add_flags_of_doctor(CLI::App& app, Options& options);
void add_flags_of_record(CLI::App& app, Options& options);
void add_flags_of_slim(CLI::App& app, Options& options);
void add_flags_of_variants(CLI::App& app, Options& options);
void add_flags_of_show(CLI::App& app, Options& options);
void add_flags_of_diff(CLI::App& app, Options& options);
void add_flags_of_tree(CLI::App& app, Options& options);
void add_flags_of_lddtree(CLI::App& app, Options& options);

}  // namespace wheelfix::cli
