// Known causes of failure in particular packages. data/causes.toml has the data and explains each field.
#pragma once

#include <map>
#include "wheelfix/io/text.hpp"

namespace wheelfix::check {

struct Causes {
  struct Generation {
    std::string distribution;
    std::string versions;
    std::string holds;
    std::string lacks;
    std::string built_for;
    Strings survivors;
  };

  struct Compiling {
    std::string distribution;
    std::string variable;
    Strings programs;
  };

  struct Opening {
    std::string distribution;
    Strings libraries;
    Strings unless;
  };

  Strings must_come_first;
  Strings checked_at_run_time;
  Strings optional_in_standard_library;
  std::vector<Generation> generations{};
  std::vector<Compiling> compiling{};
  std::vector<Opening> opening{};
  std::map<std::string, std::string> unmixable{};
  std::map<std::string, std::string> imported_by_c{};
  std::map<std::string, std::string> imported_as{};
  std::map<std::string, std::string> standard_library{};
  std::map<std::string, std::string> once_present{};
  std::map<std::string, std::string> local_version_index{};
  std::map<std::string, Strings> packages{};
  std::map<std::string, std::string> headless{};
};

const Causes& known_causes();

}  // namespace wheelfix::check
