// The options of `bundle`, other than edits.
#pragma once

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::bundle {

struct Options {
  Strings from;
  Strings link;
  Strings pin;
  Strings include;
  Strings optional;  ///< the globs of `--optional`. These libraries may be linked, but are not bundled
  Strings exclude;
  Strings keep_name;
  unsigned cuda = 0;
  std::string lib_dir;
  std::string lib_suffix = ".libs";
  std::string plat = "auto";
  bool only_plat = false;
  bool no_update_tags = false;
  bool disable_isa_check = false;
  bool preload = false;
  bool may_patch = true;
  bool force = false;
  bool missing_ok = false;
  Failure incompatible_tag_failure =
      Failure::refused;  ///< the exit code for an incompatible tag; auditwheel uses `usage`
  Strings preloaded;     ///< libraries that Python loads first, which are not bundled
  Strings ignore;        ///< `check` findings that do not make `bundle` fail
};

}  // namespace wheelfix::bundle
