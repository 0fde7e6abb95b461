// No fixed path leads from `bin/` to site-packages. So a program in `.data/scripts` that needs a library there moves
// to `<name>.scripts/` in site-packages, and leaves a launcher.
#pragma once

#include "wheelfix/bundle/closure.hpp"

namespace wheelfix::bundle {

struct MovedPrograms {
  plan::Revision revision;
  std::map<std::string, std::string> names;  ///< old to new
};

/// A program that looks beside its own file takes its siblings along. Refuses if it names one that cannot follow.
MovedPrograms move_programs(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external,
                            const Options& options);

}  // namespace wheelfix::bundle
