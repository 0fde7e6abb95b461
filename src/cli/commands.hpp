// The table of commands. Each row has the command's help text, accepted inputs, flags and entry point.
#pragma once

#include "cli/options.hpp"

namespace CLI {
class App;
}

namespace wheelfix::cli {

class Session;

struct Command {
  enum class Inputs : std::uint8_t { one, two, at_most_one, one_or_more, any, program };

  std::string name;
  std::string alias;
  std::string summary;
  std::string input_kind;  ///< the placeholder for the inputs in the usage line
  Inputs inputs;
  bool accepts_directories = false;
  Strings formats;
  Strings examples;
  void (*add_flags)(CLI::App&, Options&);
  int (*run)(Session&);  ///< returns the exit code
};

const std::vector<Command>& commands();

int run_edit(Session& session);
int run_bundle(Session& session);
int run_check(Session& session);
int run_doctor(Session& session);
int run_record(Session& session);
int run_slim(Session& session);
int run_variants(Session& session);
int run_show(Session& session);
int run_diff(Session& session);
int run_tree(Session& session);
int run_lddtree(Session& session);

}  // namespace wheelfix::cli
