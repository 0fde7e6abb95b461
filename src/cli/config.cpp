#include "wheelfix/cli/config.hpp"

#include <set>

#include "wheelfix/cli/flags.hpp"
#include "wheelfix/cli/values.hpp"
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
std::string anchored(const std::string& path, const std::string& directory) {
  const std::string expanded = expand_home(path);
  std::string full = directory.empty() ? expanded : join_path(directory, expanded);
  if (has(path, "$") && !is_file(full) && !is_directory(full))
    throw misused("`{}` does not exist, and variables are not expanded here", path).with_hint("give it as a flag");
  return full;
}

/// Some options are one choice, so that setting any of them beats a later setting of any other.
std::string choice_of(const CLI::Option& option) {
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
      require_meaning(key, value);
      if (!value.empty() && is_path(key, value)) value = anchored(value, directory);
    }
    if (!values.empty()) option.add_result(values)->run_callback();
  } catch (const CLI::Error& error) {
    throw toml_error(node, error.what());
  } catch (const Error& error) {
    throw toml_error(node, error.what()).with_hint(error.hint());
  }
}

/// The flags that were given beat each table, and each table beats those after it.
void apply(const std::vector<const toml::table*>& tables, CLI::App& app, const std::string& directory) {
  std::set<std::string> decided;
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() != 0 && !option->get_lnames().empty()) decided.insert(choice_of(*option));
  }
  for (const toml::table* table : tables) {
    const std::set<std::string> earlier = decided;
    for (const auto& [key, node] : *table) {
      CLI::Option* option = app.get_option_no_throw("--" + std::string(key.str()));
      if (option == nullptr || earlier.contains(choice_of(*option))) continue;
      // `format = "github"` at the top is for the commands that have that format.
      const std::string value = node.value_or(std::string());
      if (key == "format" && contains(Strings{"json", "github", "markdown"}, value) && table == tables.back() &&
          !has(option->get_option_text(), value))
        continue;
      decided.insert(choice_of(*option));
      set_option(*option, std::string(key.str()), node, directory);
    }
  }
}

/// A slip in the table's name would have all of it ignored.
void require_right_table(const toml::table& file) {
  const auto is_like = [](std::string_view key, const std::string& name) {
    return key == name || lower(key) == name || !near_misses(lower(key), {name}).empty();
  };
  const auto is_ours = [](std::string_view key) { return join(words(lower(key), "-_ "), "") == "wheelfix"; };
  for (const auto& [outer, node] : file) {
    std::string written = is_ours(outer.str()) || outer == "tool.wheelfix" ? std::string(outer.str()) : "";
    if (node.is_table() && is_like(outer.str(), "tool")) {
      for (const auto& [inner, value] : *node.as_table()) {
        const std::string name = fmt::format("{}.{}", outer.str(), inner.str());
        if (is_ours(inner.str()) && name != "tool.wheelfix") written = name;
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

}  // namespace

void apply_configuration(CLI::App& app, CLI::App& command, Options& options) {
  const std::string path = options.config.empty() ? "pyproject.toml" : options.config;
  if (options.config.empty() && !is_file(path)) return;
  const std::string text = read_text(path);
  // A project that does not configure us is not ours to find fault with.
  if (options.config.empty() && !has(join(words(lower(text), std::string_view("\0-_", 3)), ""), "wheelfix")) return;
  const toml::table file = parse_toml(text, path);
  require_right_table(file);
  const bool nested = file.contains("tool") || base_name(path) == "pyproject.toml";
  if (nested && !options.config.empty() && !toml_table(file, "tool").contains("wheelfix"))
    throw misused("`{}` has no `[tool.wheelfix]` table", path);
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

}  // namespace wheelfix::cli
