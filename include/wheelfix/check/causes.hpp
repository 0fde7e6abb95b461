// What is known of particular packages, beyond the catalogue. data/causes.toml has it, and explains each field.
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
  };

  struct Compiling {
    std::string distribution;
    std::string variable;
    Strings programs;
  };

  Strings must_come_first;
  Strings checked_at_run_time;
  std::vector<Generation> generations{};
  std::vector<Compiling> compiling{};
  std::map<std::string, Strings> packages{};
  std::map<std::string, std::string> headless{};
};

const Causes& known_causes();

}  // namespace wheelfix::check
