// `[tool.wheelfix]` in pyproject.toml, or a file of its own. Its keys are the long flags.
#include "wheelfix/cli/flags.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/toml.hpp"

namespace wheelfix::cli {
namespace {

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
void anchor(Strings& values, std::string_view key, const std::string& directory) {
  const bool path = contains(Strings{"from", "with", "cache", "catalogue", "wheel-dir", "output"}, key);
  for (std::string& value : values) {
    if (!directory.empty() && !value.empty() && (path || (key == "link" && value.ends_with(".whl"))))
      value = join_path(directory, value);
  }
}

/// The four path edits are one choice, so a flag for any of them beats a key for any other.
bool is_decided(const CLI::App& app, const CLI::Option& option) {
  const Strings path_edits{"--set-rpath", "--add-rpath", "--remove-rpath", "--shrink-rpath"};
  if (!contains(path_edits, option.get_name())) return option.count() != 0;
  return std::ranges::any_of(path_edits, [&](const std::string& name) { return app.count(name) != 0; });
}

/// `format = "github"` at the top is for `check`, the one command that has it.
void apply(const toml::table& table, CLI::App& app, const std::string& directory) {
  std::vector<std::tuple<std::string, const toml::node*, CLI::Option*>> open;
  for (const auto& [key, node] : table) {
    CLI::Option* option = app.get_option_no_throw("--" + std::string(key.str()));
    if (option == nullptr || is_decided(app, *option)) continue;
    if (key != "format" || node.value_or(std::string()) != "github" || app.get_name() == "check")
      open.emplace_back(key.str(), &node, option);
  }
  for (const auto& [key, node, option] : open) {
    Strings values;
    flatten(*node, key, option->get_expected_max() == 0, values);
    anchor(values, key, directory);
    if (values.empty() && !node->is_boolean()) continue;
    try {
      if (values.empty()) values = {"false"};
      option->add_result(values)->run_callback();
    } catch (const CLI::Error& error) {
      throw toml_error(*node, error.what());
    } catch (const Error& error) {
      throw toml_error(*node, error.what()).with_hint(error.hint());
    }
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

}  // namespace

void apply_configuration(CLI::App& app, CLI::App& command, Options& options) {
  const std::string path = options.config.empty() ? "pyproject.toml" : options.config;
  if (options.config.empty() && !is_file(path)) return;
  const std::string text = read_text(path);
  // A project that does not configure us is not ours to find fault with.
  if (options.config.empty() && !has(replace_all(text, std::string(1, '\0'), ""), "wheelfix")) return;
  const toml::table file = parse_toml(text, path);
  const bool nested = file.contains("tool") || base_name(path) == "pyproject.toml";
  if (nested && !options.config.empty() && !toml_table(file, "tool").contains("wheelfix"))
    throw misused("`{}` has no `[tool.wheelfix]` table", path);
  const toml::table& table = nested ? toml_table(toml_table(file, "tool"), "wheelfix") : file;
  require_known(table, app);

  apply(toml_table(table, command.get_name()), command, directory_of(path));
  apply(table, command, directory_of(path));
  for (const toml::table* scoped : toml_tables(table, "edits")) {
    CLI::App flags;
    plan::Edits& edits = options.scoped_edits.emplace_back();
    add_edit_flags(flags, edits);
    require_known_keys(*scoped, keys_of(flags));
    apply(*scoped, flags, "");
    edits.force = edits.force || options.edits.force;
    edits.missing_ok = edits.missing_ok || options.edits.missing_ok;
    edits.modify_vendor = edits.modify_vendor || options.edits.modify_vendor;
  }
}

}  // namespace wheelfix::cli
