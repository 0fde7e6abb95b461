// Runs a command under the audit module. This is the only place where wheelfix starts another program.
#pragma once

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::record {

struct LoadedLibrary {
  std::string path;
  std::string soname;
  /// For each dynamic symbol, whether another file used it. Empty if that could not be watched.
  Bytes marks;
};

struct Observation {
  int status = 0;           ///< the command's, or 0 if a signal to wheelfix stopped it
  bool was_traced = false;  ///< without ptrace, a program that a raw system call starts may go unseen
  bool searched_for_cuda = false;
  bool searched_for_level_zero = false;
  std::vector<LoadedLibrary> libraries{};
};

/// The libraries are told only of a run that succeeded. Throws if that run was not seen whole.
Observation observe(const Strings& command);

}  // namespace wheelfix::record
