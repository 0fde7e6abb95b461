// Checks that all wheels of a release have the same requirements. Lockfile tools read the metadata of only one of them.
#pragma once

#include <map>

#include "wheelfix/io/finding.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::release {

class Releases {
 public:
  /// Adds a wheel. Returns a finding if its requirements differ from those of the first wheel that was added with the
  /// same name and version.
  Findings add(const wheel::Package& package);

 private:
  struct FirstWheel {
    std::string file;
    std::map<std::string, std::string> lines;  ///< maps each normalised requirement to its original text
  };

  std::map<std::pair<std::string, std::string>, FirstWheel> releases_;
};

}  // namespace wheelfix::release
