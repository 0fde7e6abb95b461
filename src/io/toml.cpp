#include "wheelfix/io/toml.hpp"

#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

Error wrong_type(const toml::node& node, std::string_view key, std::string_view kind) {
  return toml_error(node, fmt::format("`{}` must be {}", key, kind));
}

template <typename Value>
Value exact_value(const toml::node* node, std::string_view key, std::string_view kind) {
  if (node == nullptr) return {};
  if (std::optional<Value> value = node->value_exact<Value>()) return *value;
  throw wrong_type(*node, key, kind);
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& path) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw usage_error("{}: invalid encoding: the file is UTF-16", path)
        .with_hint("save the file as UTF-8, which TOML requires");
  }
  std::uint64_t dots = 0;
  for (const char letter : text) {
    if (letter == '\n') dots = 0;
    if (letter == '.') with_context(path, [&] { limits::kTomlDots.enforce(++dots); });
  }
  try {
    return toml::parse(text, std::string_view(path));
  } catch (const toml::parse_error& error) {
    throw usage_error("{}:{}: {}", path, error.source().begin.line, error.description());
  }
}

toml::table parse_embedded(std::string_view name) {
  const std::vector<Embedded> files = embedded_files();
  return parse_toml(std::ranges::find(files, name, &Embedded::name)->text, std::string(name));
}

Error toml_error(const toml::node& node, std::string_view message) {
  return usage_error("{}:{}: {}", node.source().path ? *node.source().path : "", node.source().begin.line, message);
}

void require_known_keys(const toml::table& table, const Strings& known) {
  for (const auto& [key, value] : table) {
    if (contains(known, key.str())) continue;
    const Strings near = near_misses(replace_all(lower(key.str()), "_", "-"), known);
    throw toml_error(value, fmt::format("unknown key `{}`", key.str()))
        .with_hint(near.empty() ? fmt::format("use one of these keys: {}", format_list(known, known.size()))
                                : fmt::format("did you mean `{}`?", near.front()));
  }
}

Strings toml_strings(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return {};
  if (!node->is_array()) return {exact_value<std::string>(node, key, "a list of strings")};
  Strings values;
  for (const toml::node& item : *node->as_array())
    values.push_back(exact_value<std::string>(&item, key, "a list of strings"));
  return values;
}

std::string toml_string(const toml::table& table, std::string_view key) {
  return exact_value<std::string>(table.get(key), key, "a string");
}

bool toml_flag(const toml::table& table, std::string_view key) {
  return exact_value<bool>(table.get(key), key, "`true` or `false`");
}

unsigned toml_number(const toml::table& table, std::string_view key) {
  const auto number = exact_value<std::int64_t>(table.get(key), key, "a number");
  if (number < 0 || number > 0xFFFF) throw wrong_type(*table.get(key), key, "between 0 and 65535");
  return static_cast<unsigned>(number);
}

std::vector<unsigned> toml_numbers(const toml::table& table, std::string_view key) {
  std::vector<unsigned> numbers;
  const toml::node* node = table.get(key);
  if (node == nullptr) return numbers;
  if (!node->is_array()) throw wrong_type(*node, key, "a list of numbers");
  for (const toml::node& item : *node->as_array())
    numbers.push_back(static_cast<unsigned>(exact_value<std::int64_t>(&item, key, "a list of numbers")));
  return numbers;
}

const toml::table& toml_table(const toml::table& table, std::string_view key) {
  static const toml::table kEmpty;
  const toml::node* node = table.get(key);
  if (node == nullptr) return kEmpty;
  if (!node->is_table()) throw wrong_type(*node, key, "a table");
  return *node->as_table();
}

std::vector<const toml::table*> toml_tables(const toml::table& table, std::string_view key) {
  std::vector<const toml::table*> tables;
  const toml::node* node = table.get(key);
  if (node == nullptr) return tables;
  if (!node->is_array_of_tables()) throw wrong_type(*node, key, "an array of tables, written as `[[...]]`");
  for (const toml::node& item : *node->as_array()) tables.push_back(item.as_table());
  return tables;
}

}  // namespace wheelfix
