// Parses the command line and the configuration file into `Options`, and validates the result.
#include <CLI/CLI.hpp>

#include <iostream>
#include <set>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/options.hpp"
#include "version.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/policy/policy.hpp"

namespace wheelfix::cli {
namespace {

// The configuration is `[tool.wheelfix]` in pyproject.toml, or a separate file. Its keys are the long flag names.

Strings keys_of(const CLI::App& app) {
  Strings keys;
  for (const CLI::Option* option : app.get_options()) extend(keys, option->get_lnames());
  // `import` runs code, which only the command line may ask for.
  std::erase_if(keys, [](const std::string& key) { return key == "help" || key == "config" || key == "import"; });
  return keys;
}

void flatten(const toml::node& node, std::string_view key, bool is_flag, Strings& values) {
  if (is_flag != node.is_boolean()) {
    throw toml_error(node, is_flag ? fmt::format("`{}` must be `true` or `false`", key)
                                   : fmt::format("`{}` must be a string, a number or a list", key));
  }
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) flatten(item, key, is_flag, values);
  } else if (const toml::table* table = node.as_table();
             table != nullptr && contains(Strings{"replace-needed", "add-file", "move-file", "set-metadata"}, key)) {
    for (const auto& [name, value] : *table) {
      const Strings pair{std::string(name.str()), toml_string(*table, name.str())};
      extend(values, key == "set-metadata" ? Strings{join(pair, "=")} : pair);
    }
  } else if (node.is_boolean()) {
    if (node.value_or(false)) values.emplace_back("true");
  } else if (node.is_integer()) {
    values.push_back(std::to_string(node.value_or(std::int64_t{})));
  } else if (node.is_string()) {
    values.push_back(node.value_or(std::string()));
  } else {
    throw toml_error(node, fmt::format("`{}` must be a string, an integer or a list", key))
        .with_hint("put the value in quotes");
  }
}

/// Resolves a path from the configuration file relative to that file's `directory`.
std::string resolve_config_path(const std::string& path, const std::string& directory) {
  const std::string expanded = expand_home(path);
  std::string full = directory.empty() ? expanded : join_path(directory, expanded);
  if (has(path, "$") && !is_file(full) && !is_directory(full))
    throw usage_error("path `{}` not found", path)
        .with_note("environment variables are not expanded in the configuration file")
        .with_hint("pass the option on the command line instead");
  return full;
}

/// Returns a key that mutually exclusive options share. Setting one option of a group overrides lower-priority settings
/// of all the others.
std::string exclusive_group_of(const CLI::Option& option) {
  const std::string& key = option.get_lnames().at(0);
  if (contains(Strings{"set-rpath", "add-rpath", "remove-rpath", "shrink-rpath"}, key)) return "the search path";
  if (key == "set-execstack" || key == "clear-execstack") return "the stack";
  return key == "output" || key == "wheel-dir" ? "the output" : key;
}

void set_option(CLI::Option& option, const std::string& key, const toml::node& node, const std::string& directory) {
  const bool is_flag = option.get_expected_max() == 0;
  Strings values;
  flatten(node, key, is_flag, values);
  if (is_flag && values.empty()) values = {"false"};
  if (values.size() != 1 && option.get_multi_option_policy() != CLI::MultiOptionPolicy::TakeAll)
    throw toml_error(node, fmt::format("`{}` must be a single value, not a list", key));
  if (values.empty() && key == "only")
    throw toml_error(node, "`only` must not be empty").with_hint("to edit every file, remove the `only` key");
  try {
    for (std::size_t i = 0; i < values.size(); ++i) {
      require_nonempty(key, values[i]);
      const bool is_on_disk = key == "add-file" ? i % 2 == 0 : is_path(key, values[i]);
      if (!values[i].empty() && is_on_disk) values[i] = resolve_config_path(values[i], directory);
    }
    if (!values.empty()) option.add_result(values)->run_callback();
  } catch (const CLI::Error& error) {
    throw toml_error(node, error.what());
  } catch (const Error& error) {
    Error located = toml_error(node, error.what());
    for (const std::string& reason : error.notes()) located = located.with_note(reason);
    throw located.with_hint(error.hints());
  }
}

/// Sets options from `tables`. The command line overrides every table, and each table overrides the later ones.
void apply(const std::vector<const toml::table*>& tables, CLI::App& app, const std::string& directory) {
  std::set<std::string> decided;
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() != 0 && !option->get_lnames().empty()) decided.insert(exclusive_group_of(*option));
  }
  for (const toml::table* table : tables) {
    const std::set<std::string> earlier = decided;
    for (const auto& [key, node] : *table) {
      CLI::Option* option = app.get_option_no_throw("--" + std::string(key.str()));
      if (option == nullptr || earlier.contains(exclusive_group_of(*option))) continue;
      // A top-level `format = "github"` applies only to the commands that support that format.
      const std::string value = node.value_or(std::string());
      if (key == "format" && contains(Strings{"json", "github", "markdown"}, value) && table == tables.back() &&
          !has(option->get_option_text(), value))
        continue;
      decided.insert(exclusive_group_of(*option));
      set_option(*option, std::string(key.str()), node, directory);
    }
  }
}

/// Throws if a table name looks like a typo for `[tool.wheelfix]`, because the whole table would be silently ignored.
void reject_misspelt_table(const toml::table& file) {
  const auto is_like = [](std::string_view key, const std::string& name) {
    return key == name || lower(key) == name || !near_misses(lower(key), {name}).empty();
  };
  const auto is_wheelfix = [](std::string_view key) {
    return join(split_nonempty(lower(key), "-_ "), "") == "wheelfix";
  };
  for (const auto& [outer, node] : file) {
    std::string written = is_wheelfix(outer.str()) || outer == "tool.wheelfix" ? std::string(outer.str()) : "";
    if (node.is_table() && is_like(outer.str(), "tool")) {
      for (const auto& [inner, value] : *node.as_table()) {
        const std::string name = fmt::format("{}.{}", outer.str(), inner.str());
        if (is_wheelfix(inner.str()) && name != "tool.wheelfix") written = name;
      }
    }
    if (!written.empty())
      throw toml_error(node, fmt::format("unknown table `[{}]`", written)).with_hint("did you mean `[tool.wheelfix]`?");
  }
}

void require_known(const toml::table& table, const CLI::App& app) {
  Strings known{"edits"};
  for (const CLI::App* command : app.get_subcommands({})) {
    for (const std::string& key : keys_of(*command)) add_once(known, key);
    known.push_back(command->get_name());
    require_known_keys(toml_table(table, command->get_name()), keys_of(*command));
  }
  require_known_keys(table, known);
}

/// Reads the configuration file, and sets the options of `command` that are not on the command line.
void apply_configuration(CLI::App& app, CLI::App& command, Options& options) {
  const std::string path = options.config.empty() ? "pyproject.toml" : options.config;
  if (options.config.empty() && !is_file(path)) return;
  const std::string text = read_text(path);
  // A pyproject.toml that does not mention wheelfix is not parsed, so errors in it cannot fail the run.
  if (options.config.empty() && !has(join(split_nonempty(lower(text), std::string_view("\0-_", 3)), ""), "wheelfix"))
    return;
  const toml::table file = parse_toml(text, path);
  reject_misspelt_table(file);
  const bool nested = file.contains("tool") || base_name(path) == "pyproject.toml";
  if (nested && !options.config.empty() && !toml_table(file, "tool").contains("wheelfix"))
    throw usage_error("`{}` has no `[tool.wheelfix]` table", path)
        .with_hint("put wheelfix's options under `[tool.wheelfix]`");
  const toml::table& table = nested ? toml_table(toml_table(file, "tool"), "wheelfix") : file;
  require_known(table, app);

  apply({&toml_table(table, command.get_name()), &table}, command, directory_of(path));
  for (const toml::table* scoped : toml_tables(table, "edits")) {
    CLI::App flags;
    plan::Edits& edits = options.scoped_edits.emplace_back();
    add_edit_flags(flags, edits);
    require_known_keys(*scoped, keys_of(flags));
    apply({scoped}, flags, directory_of(path));
    if (edits.page_size == 0) edits.page_size = options.edits.page_size;
    if (edits.driver.empty()) edits.driver = options.edits.driver;
    if (!edits.zstd_level) edits.zstd_level = options.edits.zstd_level;
    // A top-level `--force` applies to the `edits` tables only if there are no top-level edits.
    const bool stands_alone = !options.edits.changes_elf() && !options.edits.changes_wheel();
    edits.force = edits.force || (options.edits.force && stands_alone);
    edits.missing_ok = edits.missing_ok || options.edits.missing_ok;
    edits.modify_vendor = edits.modify_vendor || options.edits.modify_vendor;
  }
}

using Inputs = Command::Inputs;

Strings command_names() {
  Strings names;
  for (const Command& command : commands()) extend(names, {command.name, command.alias});
  std::erase(names, "");
  return names;
}

void add_commands(CLI::App& app, Options& options) {
  for (const Command& command : commands()) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    if (!command.alias.empty()) sub.alias(command.alias);
    const bool many = command.inputs == Inputs::any || command.inputs == Inputs::one_or_more;
    sub.usage(fmt::format("Usage: wheelfix {} [OPTION...] {}{}", command.name, command.input_kind, many ? "..." : ""));
    sub.footer("Examples:\n  wheelfix " + join(command.examples, "\n  wheelfix "));
    sub.add_option("inputs", options.inputs)->option_text(command.input_kind)->group("");
    command.add_flags(sub, options);
    add_shared_flags(sub, options, command.formats);
  }
}

/// Removes the command name, which may follow general flags, from `arguments`. Returns null if there is none.
const Command* extract_command(Strings& arguments) {
  const Strings shared{"-[vqj]*", "--verbose", "--quiet",   "--dry-run",
                       "--jobs*", "--config*", "--format*", "--catalogue*"};
  const Strings with_value{"-j", "--jobs", "--config", "--format", "--catalogue"};
  std::size_t at = 0;
  while (at < arguments.size() && matches_any(shared, arguments[at])) at += contains(with_value, arguments[at]) ? 2 : 1;
  if (at >= arguments.size() || arguments[at].empty()) return nullptr;
  for (const Command& command : commands()) {
    if (arguments[at] != command.name && arguments[at] != command.alias) continue;
    arguments.erase(arguments.begin() + static_cast<std::ptrdiff_t>(at));
    return &command;
  }
  return nullptr;
}

/// Removes and returns the arguments after `--`, which CLI11 must not parse.
Strings extract_program(Strings& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  Strings program(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return program;
}

std::string help_hint(const std::string& command) { return fmt::format("run `wheelfix {} --help` for usage", command); }

/// Returns true if `word` is more likely a mistyped command than the name of an input.
bool looks_like_command(const std::string& word) {
  return !word.starts_with('-') && word.find_first_of("./") == std::string::npos && !is_file(word) &&
         !is_directory(word);
}

Error unknown_command(const std::string& word) {
  const Strings near = near_misses(word, command_names());
  return usage_error("unknown command `{}`", word)
      .with_hint(near.empty() ? "run `wheelfix --help` to list the commands"
                              : fmt::format("did you mean `{}`?", near[0]));
}

Error parse_failure(const CLI::ParseError& error, const std::string& command) {
  const std::string text = error.what();
  // CLI11 reports a missing value as "--plat: 1 required TEXT missing".
  const Error failure =
      matches("--*: * required * missing", text)
          ? usage_error("missing value for `{}`", text.substr(0, text.find(':')))
          : usage_error("invalid argument: {}", replace_all(text, " not in range ", " is not a number in the range "));
  return failure.with_hint(help_hint(command));
}

Error unknown_flag(const std::string& argument, const CLI::App& command) {
  const std::string flag = argument.substr(0, argument.find('='));
  if (flag == "--build-resolution-cache")
    return usage_error("patchelf's `{}` is not supported", flag).with_hint("remove the option");
  Strings flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const Strings near = near_misses(flag, flags);
  Strings owners;
  for (const CLI::App* other : command.get_parent()->get_subcommands({})) {
    if (other->get_option_no_throw(flag) != nullptr) owners.push_back(other->get_name());
  }
  return usage_error("`{}` has no option `{}`", command.get_name(), flag)
      .with_note(owners.empty() ? "" : fmt::format("`{}` is an option of {}", flag, format_list(owners)))
      .with_hint(near.empty() ? help_hint(command.get_name()) : fmt::format("did you mean `{}`?", near[0]));
}

void validate(const plan::Edits& edits) {
  if (std::ranges::count(
          std::array{edits.set_rpath.has_value(), !edits.add_rpath.empty(), edits.remove_rpath, edits.shrink_rpath},
          true) > 1) {
    throw usage_error(
        "only one of `--set-rpath`, `--add-rpath`, `--remove-rpath` and `--shrink-rpath` can be used at a time");
  }
  if (edits.set_execstack && edits.clear_execstack)
    throw usage_error("`--set-execstack` and `--clear-execstack` cannot be used together");
  if (edits.page_size != 0 && (!std::has_single_bit(edits.page_size) || edits.page_size > 1U << 30U))
    throw usage_error("`--page-size` must be a power of two no larger than 1 GiB");
  check::validate({.driver = edits.driver});
  if (edits.soname == "") throw usage_error("`--set-soname` requires a non-empty value");
  if (edits.interpreter == "") throw usage_error("`--set-interpreter` requires a non-empty value");
}

void validate_paths(const Options& options) {
  for (const std::string& path : options.bundle.from) {
    if (is_directory(path) || (is_file(path) && !is_library_name(path))) continue;
    throw usage_error("`--from {}` is neither a directory nor a wheel", path)
        .with_hint({"pass the directory that contains the libraries",
                    "to search several directories, repeat `--from` for each"});
  }
  for (const std::string& path : options.inputs) {
    if (!is_directory(path)) continue;
    if ((!options.command->accepts_directories && !options.together) || path.ends_with(".whl"))
      throw input_error("`{}` is a directory", path)
          .with_hint({fmt::format("pass the wheels in the directory, such as `{}`", join_path(path, "*.whl")),
                      "if the directory is a second value for an option, repeat the option before it"});
    if (!options.output.empty() || !options.wheel_dir.empty())
      throw usage_error("cannot use `-w` or `--output` with the directory `{}`", path)
          .with_note("directories are always edited in place")
          .with_hint(
              {"remove `-w` or `--output`",
               "if the configuration sets `wheel-dir`, move that key to a table such as `[tool.wheelfix.bundle]`"});
  }
}

/// Validates a command line that has no command name, and so runs `edit`.
void validate_default_command(const Options& options) {
  const std::string first = options.inputs.empty() ? "" : options.inputs[0];
  if (!options.inputs.empty() && !is_file(first) && !is_directory(first) &&
      !near_misses(first, command_names()).empty())
    throw unknown_command(first);
  if (options.edits.changes_elf() || options.edits.changes_wheel() || !options.prints.empty()) return;
  if (!first.empty() && looks_like_command(first)) throw unknown_command(first);
  throw usage_error("no command or edit was given")
      .with_hint({"run `wheelfix --help` to list the commands",
                  "to only regenerate RECORD and the zip headers, run `wheelfix edit WHEEL`"});
}

void validate_input_count(const Command& command, std::size_t count) {
  const std::string& name = command.name;
  if (command.inputs == Inputs::one_or_more && count == 0)
    throw usage_error("`{}` requires at least one file", name).with_hint(help_hint(name));
  if (command.inputs == Inputs::one && count != 1)
    throw usage_error("`{}` requires exactly one file or directory, but got {}", name, count)
        .with_hint(help_hint(name));
  if (command.inputs == Inputs::at_most_one && count > 1)
    throw usage_error("`{}` accepts at most one environment, but got {}", name, count)
        .with_hint("run it once for each environment");
  if (command.inputs == Inputs::two && count != 2)
    throw usage_error("`{}` requires two wheels or directories, but got {}", name, count).with_hint(help_hint(name));
}

/// `named` is true if the command line has a command name.
void validate(const Options& options, bool named) {
  validate(options.edits);
  for (const plan::Edits& edits : options.scoped_edits) validate(edits);
  policy::require_known_tag(options.bundle.plat);
  if (!named) validate_default_command(options);
  validate_input_count(*options.command, options.inputs.size());
  if (options.edits.zstd_level && !options.edits.recompress &&
      std::ranges::none_of(options.scoped_edits, &plan::Edits::recompress)) {
    throw usage_error("`--zstd-level` requires `--recompress`");
  }
  if (!options.output.empty() && options.inputs.size() > 1)
    throw usage_error("`--output` requires exactly one input")
        .with_hint("to write several files to a directory, pass `-w DIR` instead");
  if (!options.output.empty() && !options.wheel_dir.empty())
    throw usage_error("`--output` and `-w` cannot be used together");
  if (!options.imports.empty() && !options.root.empty()) {
    throw usage_error("`--import` and `--root` cannot be used together")
        .with_note("an image's Python would run with this system's libraries")
        .with_hint("run `wheelfix doctor --import` inside a container of the image");
  }
  for (const std::string& name : options.imports) {
    if (has(name, "/") || has(name, ",") || contains(split(name, "."), "")) {
      throw usage_error("invalid module name in `--import {}`", name)
          .with_hint({"pass a name such as `torch` or `PIL.Image`, or a glob in quotes",
                      "to import several modules, repeat `--import`"});
    }
  }
  if (options.import_timeout == 0) throw usage_error("`--import-timeout` must be at least 1 second");
}

}  // namespace

std::optional<Options> parse_arguments(Strings arguments) {
  Options options;
  CLI::App app("Repair, edit, check and shrink Linux Python wheels and environments.", "wheelfix");
  app.usage("Usage: wheelfix COMMAND [OPTION...] [FILE...]\n       wheelfix EDIT... FILE...");
  app.footer(
      "Examples:\n  wheelfix --remove-needed libcurand.so.10 torch.whl\n  wheelfix bundle --from "
      "/usr/local/cuda/lib64\n  wheelfix check\n\n"
      "Run `wheelfix COMMAND --help` for a command's options, and `wheelfix edit --help` for the edits.");
  app.set_version_flag("-V,--version", "wheelfix " WHEELFIX_VERSION);
  app.require_subcommand(0, 1)->allow_extras();
  app.get_formatter()->column_width(36);
  app.get_formatter()->enable_footer_formatting(false);
  add_commands(app, options);
  if (arguments.empty())
    throw usage_error("no command or edit was given").with_hint("run `wheelfix --help` to list the commands");
  const Strings own(arguments.begin(), std::ranges::find(arguments, "--"));
  const auto asks_version = [](const std::string& word) {
    return matches_any({"-V", "--version", "--version=*"}, word);
  };
  if (std::ranges::any_of(own, asks_version) && (arguments.size() > 1 || has(own.front(), "="))) {
    throw usage_error("`--version` prints wheelfix's own version, and cannot be used with other arguments")
        .with_hint("to change a wheel's version, use `--set-version VERSION`");
  }
  const bool had_repair = contains(arguments, "repair");
  const Command* named = extract_command(arguments);
  options.as_repair = had_repair && !contains(arguments, "repair");
  const std::string first_word = named == nullptr ? arguments.front() : "";
  options.command = named == nullptr ? &commands().front() : named;
  if (options.command->inputs == Inputs::program) options.program = extract_program(arguments);
  CLI::App& command = *app.get_subcommand(options.command->name);
  if (named != nullptr || !contains(Strings{"-h", "--help", "-V", "--version"}, arguments.front())) {
    arguments = normalise_values(arguments, command);
    arguments.insert(arguments.begin(), command.get_name());
  }
  try {
    app.parse(Strings(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& done) {
    app.exit(done, std::cout);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw parse_failure(error, command.get_name());
  }
  if (options.command->inputs == Inputs::program && (options.program.empty() || !options.inputs.empty()))
    throw usage_error("the command to run must follow `--`")
        .with_hint("write it like `wheelfix record -- python serve.py`");
  for (const std::string& extra : app.remaining(true)) {
    if (extra == "--") continue;
    // The flags of an unknown command are unknown too, so report the command.
    throw !first_word.empty() && looks_like_command(first_word) ? unknown_command(first_word)
                                                                : unknown_flag(extra, command);
  }
  // `--print-*` must not edit the file as a side effect. So the configuration is skipped, and so is a lone
  // `--force-rpath`, which some scripts pass on every call.
  if (options.prints.empty()) {
    apply_configuration(app, command, options);
  } else if (const bool forced = std::exchange(options.edits.force_rpath, false); options.edits.changes_elf()) {
    options.edits.force_rpath = forced;
  }
  validate(options, named != nullptr);
  validate_paths(options);
  return options;
}

}  // namespace wheelfix::cli
