// The flags, declared once for the command line and the configuration file alike.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/options.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::cli {

// The values of options. A script's unset variable must not make one word stand for another.

/// Looks at each option's values before CLI11 does, which would take the word after `--name=` for its value.
/// `arguments` are those after the command's name. Returns them as CLI11 should see them.
Strings normalise_values(const Strings& arguments, const CLI::App& command);

/// Throws if the value is empty and that means nothing for the option. `key` is its long name, without dashes.
void require_nonempty(const std::string& key, const std::string& value);

/// Whether the value is a path of this machine.
bool is_path(const std::string& key, const std::string& value);
/// As with patchelf, `@FILE` stands for the file's contents.
std::string value_or_file(const std::string& value);
/// A file with an old and a new name on each line.
std::map<std::string, std::string> read_symbol_map(const std::string& path);
/// Replaces a `~` at the start of a path, as a shell would. It is left to us after `=`, and in a file.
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
