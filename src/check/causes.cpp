#include "wheelfix/check/causes.hpp"

#include "wheelfix/io/toml.hpp"

namespace wheelfix::check {
namespace {

Causes read_causes() {
  const toml::table file = parse_embedded("causes.toml");
  Causes causes{toml_strings(file, "must-come-first"), toml_strings(file, "checked-at-run-time")};
  for (const toml::table* it : toml_tables(file, "generation")) {
    causes.generations.push_back({toml_string(*it, "distribution"), toml_string(*it, "versions"),
                                  toml_string(*it, "holds"), toml_string(*it, "lacks"), toml_string(*it, "built-for")});
  }
  for (const toml::table* it : toml_tables(file, "compiling"))
    causes.compiling.push_back(
        {toml_string(*it, "distribution"), toml_string(*it, "variable"), toml_strings(*it, "programs")});
  const toml::table& packages = toml_table(file, "packages");
  for (const auto& [name, value] : packages)
    causes.packages[std::string(name.str())] = toml_strings(packages, name.str());
  const toml::table& headless = toml_table(file, "headless");
  for (const auto& [name, value] : headless)
    causes.headless[std::string(name.str())] = toml_string(headless, name.str());
  return causes;
}

}  // namespace

const Causes& known_causes() {
  static const Causes kCauses = read_causes();
  return kCauses;
}

}  // namespace wheelfix::check
