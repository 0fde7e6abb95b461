// What the user asks of `bundle`, beyond edits.
#pragma once

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::bundle {

struct Options {
  Strings from;
  Strings link;
  Strings pin;
  Strings include;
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
  Failure wrong_target = Failure::refused;  ///< how a tag that is out of reach fails; auditwheel calls it wrong usage
  Strings preloaded;                        ///< libraries that Python loads first, and that stay where they are
  Strings ignore;                           ///< findings of the gate that do not stop a bundle
};

}  // namespace wheelfix::bundle
