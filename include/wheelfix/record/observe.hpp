// Runs a command under the audit module. This is the only place where wheelfix starts another program.
#pragma once

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::record {

struct LoadedLibrary {
  std::string path;
  /// For each dynamic symbol, whether another file used it. Empty if that could not be watched.
  Bytes marks;
};

struct Observation {
  int status = 0;  ///< as a shell would give it
  std::vector<LoadedLibrary> libraries{};
};

/// The libraries are told only of a run that succeeded. Throws if that run was not seen whole.
Observation observe(const Strings& command);

}  // namespace wheelfix::record
