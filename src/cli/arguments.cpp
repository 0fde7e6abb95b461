// Turns the command line into Options, and refuses what makes no sense.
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

// `[tool.wheelfix]` in pyproject.toml, or a file of its own. Its keys are the long flags.

Strings keys_of(const CLI::App& app) {
  Strings keys;
  for (const CLI::Option* option : app.get_options()) extend(keys, option->get_lnames());
  std::erase_if(keys, [](const std::string& key) { return key == "help" || key == "config"; });
  return keys;
}

void flatten(const toml::node& node, std::string_view key, bool is_flag, Strings& values) {
  if (is_flag != node.is_boolean()) {
    throw toml_error(
        node, fmt::format("`{}` must be {}", key, is_flag ? "`true` or `false`" : "a string, a number or a list"));
  }
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) flatten(item, key, is_flag, values);
  } else if (const toml::table* table = node.as_table(); table != nullptr && key == "replace-needed") {
    for (const auto& [name, value] : *table) extend(values, {std::string(name.str()), toml_string(*table, name.str())});
  } else if (node.is_boolean()) {
    if (node.value_or(false)) values.emplace_back("true");
  } else if (node.is_integer()) {
    values.push_back(std::to_string(node.value_or(std::int64_t{})));
  } else if (node.is_string()) {
    values.push_back(node.value_or(std::string()));
  } else {
    throw toml_error(node,
                     fmt::format("`{}` must be a string, a whole number or a list; put its value in quotes", key));
  }
}

/// A path in the file is relative to the file.
std::string resolve_config_path(const std::string& path, const std::string& directory) {
  const std::string expanded = expand_home(path);
  std::string full = directory.empty() ? expanded : join_path(directory, expanded);
  if (has(path, "$") && !is_file(full) && !is_directory(full))
    throw usage_error("`{}` does not exist, and variables are not expanded here", path).with_hint("give it as a flag");
  return full;
}

/// Some options are one choice, so that setting any of them beats a later setting of any other.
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
    throw toml_error(node, fmt::format("`{}` takes one value, and not a list", key));
  if (values.empty() && key == "only") throw toml_error(node, "`only` is empty; leave it out to edit every member");
  try {
    for (std::string& value : values) {
      require_nonempty(key, value);
      if (!value.empty() && is_path(key, value)) value = resolve_config_path(value, directory);
    }
    if (!values.empty()) option.add_result(values)->run_callback();
  } catch (const CLI::Error& error) {
    throw toml_error(node, error.what());
  } catch (const Error& error) {
    throw toml_error(node, error.what()).with_hint(error.hints());
  }
}

/// The flags that were given beat each table, and each table beats those after it.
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
      // `format = "github"` at the top is for the commands that have that format.
      const std::string value = node.value_or(std::string());
      if (key == "format" && contains(Strings{"json", "github", "markdown"}, value) && table == tables.back() &&
          !has(option->get_option_text(), value))
        continue;
      decided.insert(exclusive_group_of(*option));
      set_option(*option, std::string(key.str()), node, directory);
    }
  }
}

/// A slip in the table's name would have all of it ignored.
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
      throw toml_error(node, fmt::format("`[{}]` would be ignored", written))
          .with_hint("did you mean `[tool.wheelfix]`?");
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

/// Gives each flag of `command` that was not given the value that the configuration file has for it.
void apply_configuration(CLI::App& app, CLI::App& command, Options& options) {
  const std::string path = options.config.empty() ? "pyproject.toml" : options.config;
  if (options.config.empty() && !is_file(path)) return;
  const std::string text = read_text(path);
  // A project that does not configure us is not ours to find fault with.
  if (options.config.empty() && !has(join(split_nonempty(lower(text), std::string_view("\0-_", 3)), ""), "wheelfix"))
    return;
  const toml::table file = parse_toml(text, path);
  reject_misspelt_table(file);
  const bool nested = file.contains("tool") || base_name(path) == "pyproject.toml";
  if (nested && !options.config.empty() && !toml_table(file, "tool").contains("wheelfix"))
    throw usage_error("`{}` has no `[tool.wheelfix]` table", path);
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
    // A `--force` that stands with edits of its own is for those alone.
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

/// Takes the command's name out of the arguments, where shared flags may stand before it. Null if none is named.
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

/// Takes what follows `--`, which is no business of the parser's.
Strings extract_program(Strings& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  Strings program(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return program;
}

Error unknown_flag(const std::string& argument, const CLI::App& command) {
  const std::string flag = argument.substr(0, argument.find('='));
  if (flag == "--build-resolution-cache") return usage_error("patchelf's `{}` is not supported", flag);
  Strings flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const Strings near = near_misses(flag, flags);
  return usage_error("`{}` has no option `{}`", command.get_name(), flag)
      .with_hint(near.empty() ? fmt::format("see `wheelfix {} --help`", command.get_name())
                              : fmt::format("did you mean `{}`?", near[0]));
}

void validate(const plan::Edits& edits) {
  if (std::ranges::count(
          std::array{edits.set_rpath.has_value(), !edits.add_rpath.empty(), edits.remove_rpath, edits.shrink_rpath},
          true) > 1) {
    throw usage_error("only one of `--set-rpath`, `--add-rpath`, `--remove-rpath` and `--shrink-rpath` may be given");
  }
  if (edits.set_execstack && edits.clear_execstack)
    throw usage_error("`--set-execstack` and `--clear-execstack` contradict each other");
  if (edits.page_size != 0 && (!std::has_single_bit(edits.page_size) || edits.page_size > 1U << 30U))
    throw usage_error("`--page-size` must be a power of two, 1 GiB at most");
  if (edits.driver != plan::kNoDriver) check::validate({.driver = edits.driver});
  if (edits.soname == "" || edits.interpreter == "") throw usage_error("a SONAME or an interpreter cannot be empty");
}

void validate_paths(const Options& options) {
  for (const std::string& path : options.bundle.from) {
    if (is_directory(path) || (is_file(path) && !is_library_name(path))) continue;
    throw usage_error("`--from {}` is neither a directory nor a wheel", path)
        .with_hint("give the libraries' directory, and repeat `--from` for several");
  }
  for (const std::string& path : options.inputs) {
    if (!is_directory(path)) continue;
    if ((!options.command->accepts_directories && !options.together) || path.ends_with(".whl"))
      throw input_error("`{}` is a directory", path)
          .with_hint(fmt::format("name the files in it, as in `{}`; an option takes one value, and may be repeated",
                                 join_path(path, "*.whl")));
    if (!options.output.empty() || !options.wheel_dir.empty())
      throw usage_error("`{}` is a directory, which is edited in place, without `-w` or `--output`", path)
          .with_hint("if the configuration sets `wheel-dir`, put that in the table of the command that it is for");
  }
}

void validate(const Options& options, bool named) {
  validate(options.edits);
  for (const plan::Edits& edits : options.scoped_edits) validate(edits);
  policy::require_known_tag(options.bundle.plat);
  if (!named && !options.inputs.empty() && !is_file(options.inputs[0]) && !is_directory(options.inputs[0])) {
    const Strings near = near_misses(options.inputs[0], command_names());
    if (!near.empty())
      throw usage_error("`{}` is neither a command nor a file", options.inputs[0])
          .with_hint(fmt::format("did you mean `{}`?", near[0]));
  }
  if (!named && !options.edits.changes_elf() && !options.edits.changes_wheel() && options.prints.empty()) {
    throw usage_error("no command or edit was given")
        .with_hint("see `wheelfix --help`; `wheelfix edit WHEEL` mends RECORD and the zip framing");
  }
  const Inputs inputs = options.command->inputs;
  if (inputs == Inputs::one_or_more && options.inputs.empty()) throw usage_error("there is no file to edit");
  if (inputs == Inputs::one && options.inputs.size() != 1) throw usage_error("this command takes one file");
  if (inputs == Inputs::at_most_one && options.inputs.size() > 1)
    throw usage_error("this command takes one environment");
  if (inputs == Inputs::two && options.inputs.size() != 2) throw usage_error("this command takes two wheels");
  if (options.edits.zstd_level && !options.edits.recompress &&
      std::ranges::none_of(options.scoped_edits, &plan::Edits::recompress)) {
    throw usage_error("`--zstd-level` is for `--recompress`, which is not given");
  }
  if (!options.output.empty() && (options.inputs.size() > 1 || !options.wheel_dir.empty()))
    throw usage_error("`--output` takes one input, and no `-w`");
}

}  // namespace

std::optional<Options> parse_arguments(Strings arguments) {
  Options options;
  CLI::App app("Makes Linux wheels load on a clean machine, and checks that they will.", "wheelfix");
  app.usage("Usage: wheelfix COMMAND [OPTION...] [FILE...]\n       wheelfix EDIT... FILE...");
  app.footer(
      "Examples:\n  wheelfix --remove-needed libcurand.so.10 torch.whl\n  wheelfix bundle --from "
      "/usr/local/cuda/lib64\n  wheelfix check\n\n"
      "`wheelfix COMMAND --help` lists a command's options.");
  app.set_version_flag("-V,--version", "wheelfix " WHEELFIX_VERSION);
  app.require_subcommand(0, 1)->allow_extras();
  app.get_formatter()->column_width(36);
  app.get_formatter()->enable_footer_formatting(false);
  add_commands(app, options);
  if (arguments.empty()) throw usage_error("no command or edit was given").with_hint("see `wheelfix --help`");
  const bool had_repair = contains(arguments, "repair");
  const Command* named = extract_command(arguments);
  options.as_repair = had_repair && !contains(arguments, "repair");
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
    throw usage_error("{}", error.what());
  }
  if (options.command->inputs == Inputs::program && (options.program.empty() || !options.inputs.empty()))
    throw usage_error("the command to run must follow `--`").with_hint("as in `wheelfix record -- python serve.py`");
  for (const std::string& extra : app.remaining(true)) {
    if (extra != "--") throw unknown_flag(extra, command);
  }
  // Asking a question of a file must not edit it, by the configuration or by a script's standing `--force-rpath`.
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
