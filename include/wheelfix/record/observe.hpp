// Runs a command under the audit module. This is the only place where wheelfix starts another program.
#pragma once

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::record {

struct LoadedLibrary {
  std::string path;
  std::string soname;
  /// For each dynamic symbol, whether another file used it. Empty if the library's calls could not be tracked.
  Bytes marks;
};

struct Observation {
  int status = 0;           ///< the command's exit status, or 0 if a signal to wheelfix stopped it
  bool was_traced = false;  ///< if false, a program started by a raw system call may have been missed
  bool searched_for_cuda = false;
  bool searched_for_level_zero = false;
  std::vector<LoadedLibrary> libraries{};
};

/// Runs `command`. The result lists libraries only if the command succeeded. Throws if a successful run could not be
/// recorded completely.
Observation observe(const Strings& command);

}  // namespace wheelfix::record
