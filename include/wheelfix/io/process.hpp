// Starts other programs: the command that `record` observes, and the Python that `doctor --import` asks.
#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "wheelfix/io/file.hpp"

namespace wheelfix {

/// Both ends are closed on `exec`.
struct Pipe {
  Pipe();
  Descriptor input;
  Descriptor output;
};

/// A command that is ready for `exec`. It is prepared before the fork, because the child of a process with threads must
/// not allocate.
class PreparedCommand {
 public:
  /// The command gets this process's environment, with `variables` added or replaced.
  PreparedCommand(Strings arguments, const std::map<std::string, std::string>& variables);
  PreparedCommand(const PreparedCommand&) = delete;
  PreparedCommand& operator=(const PreparedCommand&) = delete;
  ~PreparedCommand() = default;

  /// Runs the command in the child, with none of the signal settings that wheelfix made for itself.
  [[noreturn]] void exec() const;
  /// Ends the child, and passes errno to the parent.
  [[noreturn]] void fail() const;
  /// Waits in the parent for the child's `exec`. Returns the reason why it failed, or "".
  std::string start_error();

 private:
  Strings arguments_;
  Strings variables_;
  std::vector<char*> argument_pointers_;
  std::vector<char*> variable_pointers_;
  Pipe errors_;
};

struct IsolatedResult {
  std::string start_error{};  ///< if this is set, the command did not run
  bool timed_out = false;
  int signal = 0;  ///< the signal that ended the process, or 0 if it exited
  int exit_code = 0;
  std::string error_output{};  ///< the end of what it wrote to standard error
};

/// Runs a command in `directory`, with no standard input, no terminal and no core dump. Its standard output is
/// discarded. After `time_limit` it gets SIGABRT, so that it can say where it is, and then SIGKILL. Processes that it
/// leaves in its process group are killed. Several threads may call this at once.
IsolatedResult run_isolated(PreparedCommand& command, const std::string& directory, std::chrono::seconds time_limit);

}  // namespace wheelfix
