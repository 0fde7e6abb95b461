#include "wheelfix/check/causes.hpp"

#include "wheelfix/io/toml.hpp"

namespace wheelfix::check {
namespace {

std::map<std::string, std::string> strings_by_name(const toml::table& file, std::string_view key) {
  const toml::table& table = toml_table(file, key);
  std::map<std::string, std::string> strings;
  for (const auto& [name, value] : table) strings[std::string(name.str())] = toml_string(table, name.str());
  return strings;
}

Causes read_causes() {
  const toml::table file = parse_embedded("causes.toml");
  Causes causes{toml_strings(file, "must-come-first"), toml_strings(file, "checked-at-run-time"),
                toml_strings(file, "optional-in-standard-library")};
  for (const toml::table* table : toml_tables(file, "generation")) {
    causes.generations.push_back({toml_string(*table, "distribution"), toml_string(*table, "versions"),
                                  toml_string(*table, "holds"), toml_string(*table, "lacks"),
                                  toml_string(*table, "built-for"), toml_strings(*table, "survivors")});
  }
  for (const toml::table* table : toml_tables(file, "compiling"))
    causes.compiling.push_back(
        {toml_string(*table, "distribution"), toml_string(*table, "variable"), toml_strings(*table, "programs")});
  const toml::table& packages = toml_table(file, "packages");
  for (const auto& [name, value] : packages)
    causes.packages[std::string(name.str())] = toml_strings(packages, name.str());
  for (const toml::table* table : toml_tables(file, "opening"))
    causes.opening.push_back(
        {toml_string(*table, "distribution"), toml_strings(*table, "libraries"), toml_strings(*table, "unless")});
  causes.unmixable = strings_by_name(file, "unmixable");
  causes.imported_by_c = strings_by_name(file, "imported-by-c");
  causes.imported_as = strings_by_name(file, "imported-as");
  causes.standard_library = strings_by_name(file, "standard-library");
  causes.once_present = strings_by_name(file, "once-present");
  causes.local_version_index = strings_by_name(file, "local-version-index");
  causes.headless = strings_by_name(file, "headless");
  return causes;
}

}  // namespace

const Causes& known_causes() {
  static const Causes kCauses = read_causes();
  return kCauses;
}

}  // namespace wheelfix::check
