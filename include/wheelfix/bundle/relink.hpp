// Makes each file reach what it needs once all is in place: new names, pins, and a search path.
#pragma once

#include "wheelfix/bundle/placement.hpp"

namespace wheelfix::bundle {

struct RelinkSettings {
  std::string directory;  ///< the location of the bundled libraries, which comes first in a path
  policy::Libc libc;
  const plan::EditSteps& edits;  ///< for `--modify-vendor` and `--page-size`
  bool may_patch = true;
  std::vector<ExternalWheels::Unlisted> unlisted{};  ///< what a file that calls dlopen may open
};

/// Puts every bundled file into the wheel, and edits all that may be edited.
plan::Revision relink(const Closure& closure, const Placement& placement, const RelinkSettings& settings,
                      Workers& workers);

/// Whether it is one of the project's files, and can open a library by a name that it puts together.
bool may_dlopen(const Component& component);

/// The entry of a search path that leads from one installed directory to another.
std::string origin_entry(const std::string& from, const std::string& to);

}  // namespace wheelfix::bundle
