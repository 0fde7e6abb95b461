// Strict TOML parsing: a wrong type or an unknown key is an error that includes the line number.
#pragma once

#include <string>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"
#include "wheelfix/io/tomlplusplus.hpp"

namespace wheelfix {

/// A file that is compiled into the executable. `name` is its path under `data/`, or "audit.so".
struct Embedded {
  std::string_view name;
  std::string_view text;
};
std::vector<Embedded> embedded_files();

toml::table parse_toml(std::string_view text, const std::string& path);
toml::table parse_embedded(std::string_view name);
/// Returns a usage error whose message starts with the node's file and line.
Error toml_error(const toml::node& node, std::string_view message);
void require_known_keys(const toml::table& table, const Strings& known);

/// These getters return an empty value for a missing key. `toml_strings` also accepts a single string as a list of one.
Strings toml_strings(const toml::table& table, std::string_view key);
std::string toml_string(const toml::table& table, std::string_view key);
bool toml_flag(const toml::table& table, std::string_view key);
unsigned toml_number(const toml::table& table, std::string_view key);
std::vector<unsigned> toml_numbers(const toml::table& table, std::string_view key);
const toml::table& toml_table(const toml::table& table, std::string_view key);
std::vector<const toml::table*> toml_tables(const toml::table& table, std::string_view key);

}  // namespace wheelfix
