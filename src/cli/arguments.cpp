// Turns the command line into Options, and refuses what makes no sense.
#include <iostream>

#include "version.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/config.hpp"
#include "wheelfix/cli/flags.hpp"
#include "wheelfix/cli/values.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/policy/policy.hpp"

namespace wheelfix::cli {
namespace {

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
const Command* take_command(Strings& arguments) {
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
Strings take_program(Strings& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  Strings program(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return program;
}

Error unknown_flag(const std::string& argument, const CLI::App& command) {
  const std::string flag = argument.substr(0, argument.find('='));
  if (flag == "--build-resolution-cache") return misused("patchelf's `{}` is not supported", flag);
  Strings flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const Strings near = near_misses(flag, flags);
  return misused("`{}` has no option `{}`", command.get_name(), flag)
      .with_hint(near.empty() ? fmt::format("see `wheelfix {} --help`", command.get_name())
                              : fmt::format("did you mean `{}`?", near[0]));
}

void validate(const plan::Edits& edits) {
  if (std::ranges::count(
          std::array{edits.set_rpath.has_value(), !edits.add_rpath.empty(), edits.remove_rpath, edits.shrink_rpath},
          true) > 1) {
    throw misused("only one of `--set-rpath`, `--add-rpath`, `--remove-rpath` and `--shrink-rpath` may be given");
  }
  if (edits.set_execstack && edits.clear_execstack)
    throw misused("`--set-execstack` and `--clear-execstack` contradict each other");
  if (edits.page_size != 0 && (!std::has_single_bit(edits.page_size) || edits.page_size > 1U << 30U))
    throw misused("`--page-size` must be a power of two, 1 GiB at most");
  check::validate({.driver = edits.driver});
  if (edits.soname == "" || edits.interpreter == "") throw misused("a SONAME or an interpreter cannot be empty");
}

void validate_paths(const Options& options) {
  for (const std::string& path : options.bundle.from) {
    if (is_directory(path) || (is_file(path) && !has(base_name(path), ".so"))) continue;
    throw misused("`--from {}` is neither a directory nor a wheel", path)
        .with_hint("give the libraries' directory, and repeat `--from` for several");
  }
  for (const std::string& path : options.inputs) {
    if (!is_directory(path)) continue;
    if ((!options.command->takes_directories && !options.together) || path.ends_with(".whl"))
      throw damaged("`{}` is a directory", path)
          .with_hint(fmt::format("name the files in it, as in `{}`; an option takes one value, and may be repeated",
                                 join_path(path, "*.whl")));
    if (!options.output.empty() || !options.wheel_dir.empty())
      throw misused("`{}` is a directory, which is edited in place, without `-w` or `--output`", path)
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
      throw misused("`{}` is neither a command nor a file", options.inputs[0])
          .with_hint(fmt::format("did you mean `{}`?", near[0]));
  }
  if (!named && !options.edits.changes_elf() && !options.edits.changes_wheel() && options.prints.empty()) {
    throw misused("no command or edit was given")
        .with_hint("see `wheelfix --help`; `wheelfix edit WHEEL` mends RECORD and the zip framing");
  }
  const Inputs inputs = options.command->inputs;
  if (inputs == Inputs::one_or_more && options.inputs.empty()) throw misused("there is no file to edit");
  if (inputs == Inputs::one && options.inputs.size() != 1) throw misused("this command takes one file");
  if (inputs == Inputs::at_most_one && options.inputs.size() > 1) throw misused("this command takes one environment");
  if (inputs == Inputs::two && options.inputs.size() != 2) throw misused("this command takes two wheels");
  if (options.edits.zstd_level && !options.edits.recompress &&
      std::ranges::none_of(options.scoped_edits, &plan::Edits::recompress)) {
    throw misused("`--zstd-level` is for `--recompress`, which is not given");
  }
  if (!options.output.empty() && (options.inputs.size() > 1 || !options.wheel_dir.empty()))
    throw misused("`--output` takes one input, and no `-w`");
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
  if (arguments.empty()) throw misused("no command or edit was given").with_hint("see `wheelfix --help`");
  const bool says_repair = contains(arguments, "repair");
  const Command* named = take_command(arguments);
  options.as_repair = says_repair && !contains(arguments, "repair");
  options.command = named == nullptr ? &commands().front() : named;
  if (options.command->inputs == Inputs::program) options.program = take_program(arguments);
  CLI::App& command = *app.get_subcommand(options.command->name);
  if (named != nullptr || !contains(Strings{"-h", "--help", "-V", "--version"}, arguments.front())) {
    arguments = settle_values(arguments, command);
    arguments.insert(arguments.begin(), command.get_name());
  }
  try {
    app.parse(Strings(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& done) {
    app.exit(done, std::cout);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw misused("{}", error.what());
  }
  if (options.command->inputs == Inputs::program && (options.program.empty() || !options.inputs.empty()))
    throw misused("the command to run must follow `--`").with_hint("as in `wheelfix record -- python serve.py`");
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
