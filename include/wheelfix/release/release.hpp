// The wheels of one release must have the same requirements, since lockers read one wheel's metadata for all.
#pragma once

#include <map>

#include "wheelfix/io/finding.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::release {

class Releases {
 public:
  /// How this wheel differs from the first of its name and version that was added.
  Findings add(const wheel::Package& package);

 private:
  struct FirstWheel {
    std::string file;
    std::map<std::string, std::string> lines;  ///< each in a normal form, and as it is written
  };

  std::map<std::pair<std::string, std::string>, FirstWheel> releases_;
};

}  // namespace wheelfix::release
