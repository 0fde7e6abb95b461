// Imports modules with an environment's own Python, and reads what Python says. This is the only place where `doctor`
// runs anything.
#pragma once

#include <chrono>
#include <set>

#include "wheelfix/io/workers.hpp"
#include "wheelfix/system/system.hpp"

namespace wheelfix::doctor {

struct Frame {
  std::string file;
  std::string line;
  bool is_module_level = false;  ///< the frame runs a module's own statements, not a function
};

/// What Python printed about a failure.
struct Traceback {
  /// Outermost first. The frames of an exception's cause follow those of the exception.
  std::vector<Frame> frames{};
  Strings exceptions{};  ///< the first line of each exception in the chain, from the original one to the final one
  Strings lines{};       ///< every line of text that is not part of a frame

  static Traceback parse(std::string_view text);
};

struct ImportResult {
  enum class End : std::uint8_t { normal, exception, signal, timeout, exit, not_started };

  std::string module;
  End end = End::normal;
  int code = 0;               ///< the signal or the exit status
  bool was_imported = false;  ///< the statement finished; Python may still have crashed or hung at exit
  Traceback traceback{};
  std::set<std::string> loaded{};  ///< after the import: the names in `sys.modules`, and the paths of mapped files
};

/// Imports each module in a process of its own, in parallel.
std::vector<ImportResult> run_imports(const std::string& python, const Strings& modules, const System& system,
                                      std::chrono::seconds time_limit, Workers& workers);

}  // namespace wheelfix::doctor
