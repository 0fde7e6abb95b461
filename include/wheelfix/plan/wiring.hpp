// Makes a file reach what it needs once all is in place: new names, pins, and a search path.
#pragma once

#include "wheelfix/plan/closure.hpp"

namespace wheelfix::plan {

/// The changes for a file that may be edited. `bundle_directory` comes first in its path.
elf::Changes wiring_for(const Part& part, const Closure& closure, const std::string& bundle_directory,
                        policy::Libc libc, const Linker& linker, Notes& notes);

}  // namespace wheelfix::plan
