// Declares the flags, which the command line and the configuration file share.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/options.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::cli {

// Option values. If a script passes an unset variable, the next argument must not silently become the value.

/// Validates option values and expands `~` in paths before CLI11 parses them, because CLI11 would use the argument
/// after an empty `--name=` as its value. `arguments` excludes the command name. Returns the arguments to pass to
/// CLI11.
Strings normalise_values(const Strings& arguments, const CLI::App& command);

/// Throws if `value` is empty, unless the option allows that. `key` is the option's long name, without dashes.
void require_nonempty(const std::string& key, const std::string& value);

/// Returns true if the value of the option `key` is a path on the local file system.
bool is_path(const std::string& key, const std::string& value);
/// Returns `value`, or the contents of FILE if `value` is `@FILE`, as patchelf does.
std::string value_or_file(const std::string& value);
/// Reads a file that has an old and a new symbol name on each line.
std::map<std::string, std::string> read_symbol_map(const std::string& path);
/// Expands a leading `~` as a shell would. No shell has done so after `--name=` or in a configuration file.
std::string expand_home(const std::string& path);

void add_edit_flags(CLI::App& app, plan::Edits& edits);
void add_shared_flags(CLI::App& app, Options& options, const Strings& formats);

void add_edit_command_flags(CLI::App& app, Options& options);
void add_bundle_command_flags(CLI::App& app, Options& options);
void add_check_command_flags(CLI::App& app, Options& options);
void add_doctor_command_flags(CLI::App& app, Options& options);
void add_record_command_flags(CLI::App& app, Options& options);
void add_slim_command_flags(CLI::App& app, Options& options);
void add_variants_command_flags(CLI::App& app, Options& options);
void add_show_command_flags(CLI::App& app, Options& options);
void add_diff_command_flags(CLI::App& app, Options& options);
void add_tree_command_flags(CLI::App& app, Options& options);
void add_lddtree_command_flags(CLI::App& app, Options& options);

}  // namespace wheelfix::cli
